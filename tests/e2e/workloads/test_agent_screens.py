"""Claude Code and Codex draw their first screen. Each is skipped unless it is on PATH."""

from screen import ScreenCase

# A server inside the sandbox is the agents' proxy, and answers every request with an error.
OFFLINE = """
python3 -m http.server --bind 127.0.0.1 8000 > /dev/null 2>&1 &
export HTTPS_PROXY=http://127.0.0.1:8000 HTTP_PROXY=http://127.0.0.1:8000
export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1
exec "$@"
"""


class Agents(ScreenCase):
    def start_agent(self, name):
        self.use(name)
        self.write("offline", OFFLINE)
        self.enter(f"PATH={self.environment['PATH']}:$PATH box sh offline {name}")

    def test_claude_code(self):
        self.start_agent("claude")
        self.see("Welcome to Claude Code")

    def test_codex(self):
        self.start_agent("codex")
        self.see(r"Welcome to Codex[\s\S]*> 1\.")
        self.press("Down")
        self.see(r"> 2\.")
