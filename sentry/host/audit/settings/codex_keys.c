/* The keys of Codex's config.toml and requirements.toml, as of version 0.177.4. */
#include "examine.h"

#define SANDBOX_KEYS \
    "sandbox_mode sandbox_workspace_write. approval_policy approvals_reviewer " \
    "default_permissions shell_environment_policy."
#define WORKSPACE_WRITE_KEYS \
    "writable_roots* network_access? exclude_tmpdir_env_var? exclude_slash_tmp?"
#define PROXY_KEYS \
    "enabled? domains. unix_sockets. allow_local_binding? dangerously_allow_all_unix_sockets? " \
    "dangerously_allow_non_loopback_proxy? allowed_domains* denied_domains* allow_unix_sockets*"

static const char OTHER_PROXY_KEYS[] =
    "mode mitm proxy_url socks_url http_port socks_port enable_socks5 enable_socks5_udp "
    "transparent_tcp allow_upstream_proxy managed_allowed_domains_only review_domains";

static const char OTHER_KEYS[] =
    "agents allow_login_shell analytics apps apps_mcp_product_sku audio auto_review "
    "background_terminal_max_timeout browser_use chatgpt_base_url check_for_update_on_startup "
    "cli_auth_credentials_store compact_prompt computer_use desktop developer_instructions "
    "disable_paste_burst experimental_compact_prompt_file experimental_use_unified_exec_tool "
    "features feedback file_opener forced_chatgpt_workspace_id forced_login_method "
    "ghost_snapshot hide_agent_reasoning history hooks include_apps_instructions "
    "include_collaboration_mode_instructions include_environment_context "
    "include_environment_context_time include_permissions_instructions instructions log_dir "
    "marketplaces mcp_oauth_callback_port mcp_oauth_callback_url mcp_oauth_credentials_store "
    "mcp_optional_startup_grace_ms mcp_servers memories model model_auto_compact_token_limit "
    "model_auto_compact_token_limit_scope model_catalog_json model_context_window "
    "model_instructions_file model_post_turn_compact_threshold_percent model_provider "
    "model_providers model_reasoning_effort model_reasoning_summary model_verbosity notice "
    "notify openai_base_url oss_provider otel permissions personality "
    "plan_mode_reasoning_effort plugins profile profiles project_doc_fallback_filenames "
    "project_doc_max_bytes project_root_markers projects realtime review_model service_tier "
    "show_raw_agent_reasoning skills sqlite_home suppress_unstable_features_warning "
    "thread_unload_delay_secs tool_output_token_limit tool_suggest tools tui web_search windows "
    "allow_appshots allow_browser_and_computer_use allow_managed_hooks_only "
    "allow_remote_control allowed_approvals_reviewers allowed_chatgpt_workspaces "
    "allowed_login_methods allowed_model_providers allowed_web_search_modes enforce_residency "
    "experimental_network network_proxy remote_sandbox_config rules";

const struct shape CODEX_SHAPES[] = {
    {"",
     SANDBOX_KEYS " allowed_sandbox_modes* allowed_approval_policies* allowed_permission_profiles.",
     OTHER_KEYS},
    {"sandbox_workspace_write", WORKSPACE_WRITE_KEYS, NULL},
    {"shell_environment_policy", "inherit set. include_only* exclude* ignore_default_excludes?",
     "experimental_use_profile"},
    {"features", "network_proxy", ""},
    {"features.network_proxy", PROXY_KEYS, OTHER_PROXY_KEYS},
    {"experimental_network", PROXY_KEYS, OTHER_PROXY_KEYS},
    {"permissions.*", "extends filesystem. network. workspace_roots.", "description deny_read"},
    {"permissions.*.network", PROXY_KEYS, OTHER_PROXY_KEYS},
    {"profiles.*", SANDBOX_KEYS, OTHER_KEYS},
    {"profiles.*.sandbox_workspace_write", WORKSPACE_WRITE_KEYS, NULL},
    {"projects.*", "", "trust_level"},
    {"mcp_servers.*", "",
     "args auth bearer_token bearer_token_env_var command cwd default_tools_approval_mode "
     "disabled_tools enabled enabled_tools env env_http_headers env_vars http_headers "
     "http_headers_helper http_headers_helper_env_vars identity name oauth oauth_resource "
     "required scopes startup_timeout_ms startup_timeout_sec supports_parallel_tool_calls "
     "tool_timeout_sec tools url"},
    {"model_providers.*", "",
     "auth aws base_url env_http_headers env_key env_key_instructions experimental_bearer_token "
     "http_headers name query_params request_max_retries requires_openai_auth "
     "stream_idle_timeout_ms stream_max_retries supports_websockets websocket_connect_timeout_ms "
     "wire_api"},
    {0},
};
