"""The real Claude Code and Codex, started as the manual says, from the first screen to an answer.

They run in a private network, in which the names of their APIs lead to a mock.
"""

import json
import shlex
import time

from harness import program, wait_until
from network_mocks import PUBLIC_ADDRESS, Resolver, Web, certificates, isolate
from screen import ScreenCase

KEY = "sk-made-up-key-of-the-user"
QUESTION, ANSWER = "What is the word", "The word is marmalade"
CHOSEN = r"^ *[>❯›] (.*)"
NAMES = ["api.anthropic.com", "platform.claude.com", "api.openai.com"]
STREAMS = {
    "/v1/messages": [
        {"type": "message_start", "message": {
            "id": "msg_1", "type": "message", "role": "assistant", "model": "mock", "content": [],
            "usage": {"input_tokens": 1, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": ANSWER}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ],
    "/v1/responses": [
        {"type": "response.created", "response": {"id": "resp_1"}},
        {"type": "response.output_item.done", "item": {
            "id": "msg_1", "type": "message", "role": "assistant",
            "content": [{"type": "output_text", "text": ANSWER}]}},
        {"type": "response.completed", "response": {"id": "resp_1"}},
    ],
}


def setUpModule():
    isolate()


class Api(Web):
    def respond(self, handler):
        path = handler.path.partition("?")[0]
        if handler.headers["Upgrade"]:
            handler.reply(status=426)  # Codex then does without a WebSocket
        elif path in STREAMS:
            events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in STREAMS[path])
            handler.reply("".join(events).encode(), headers=[("Content-Type", "text/event-stream")])
        else:
            handler.reply(b"{}", 200 if path.endswith("/hello") else 404)


class Agents(ScreenCase):
    def prepare(self, agent, variable):
        """The user's shell has the agent, a key, and trust in the mock's certificate."""
        self.use("node", agent)
        Resolver(self, dict.fromkeys(NAMES, [PUBLIC_ADDRESS]))
        self.api = Api(self, 443, tls=True)
        self.commit_all()
        self.enter(shlex.join(["export", f"PATH={program().parent}:{self.environment['PATH']}",
                               f"SSL_CERT_FILE={certificates().authority}", f"{variable}={KEY}"]))

    def read(self, pattern):
        """Both agents ignore keys for a moment after they ask, lest a user answer by accident."""
        self.see(pattern)
        time.sleep(1)

    def choose(self, question, choice):
        """Moves down a menu to the choice, and takes it."""
        self.read(question)
        while not (chosen := self.see(CHOSEN)[1]).endswith(choice):
            self.press("Down")
            wait_until(lambda: self.see(CHOSEN)[1] != chosen, f"the menu moves on from {chosen}")
        self.press("Enter")

    def ask(self, header):
        """Returns the values of this header in the requests that carried the question."""
        self.press("-l", QUESTION)
        self.read(QUESTION)
        self.press("Enter")
        self.see(ANSWER)
        return {request.headers[header] for request in self.api.requests
                if QUESTION.encode() in request.body}

    def leave(self, command):
        """The summary may name hosts that the agent does without, but none of its API's."""
        self.press("-l", command)
        self.read(rf"^ *[>❯›]\s{command}")
        self.press("Enter")
        self.check_status(0)
        self.assertNotRegex(self.screen(), "interpose: (not supported|limit)|denied .*(%s)" % "|".join(NAMES))

    def test_claude_code(self):
        self.prepare("claude", "ANTHROPIC_API_KEY")
        self.enter("interpose run --profile claude -- claude")
        self.choose("Choose the text style", "Auto (match terminal)")
        self.choose("Do you want to use this API key", "Yes")
        self.read("Security notes")
        self.press("Enter")
        self.choose("Trust this folder", "Yes, I trust this folder")
        self.read("shift.tab to cycle")
        self.assertEqual(self.ask("x-api-key"), {KEY})
        self.leave("/exit")

    def test_codex(self):
        self.prepare("codex", "OPENAI_API_KEY")
        self.enter("interpose run --profile codex --allow @npm --allow @github:me/app -- codex")
        self.choose("Choose how you want", "Sign in another way")
        self.choose("Amazon Bedrock", "Use an OpenAI API key")
        self.read("interpose_placeholder_")
        self.press("Enter")
        self.choose("Trust this folder", "Trust and continue")
        self.read("Ask Codex")
        self.assertEqual(self.ask("Authorization"), {f"Bearer {KEY}"})
        self.leave("/quit")
