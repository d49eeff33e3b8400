"""The Node projects in the other ways. They are slow, so two ways that do not interact share a run."""

from harness import WAYS
from workloads import test_projects
from workloads.test_projects import setUpModule  # noqa: F401 (unittest calls it)


class WithoutNamespaces(test_projects.Projects):
    also_natively = namespaces = False
    ordinary_user = True


class UnpatchedAsOrdinaryUser(test_projects.Projects):
    also_natively = False
    ordinary_user = True
    run_options = WAYS["Unpatched"]["run_options"]
