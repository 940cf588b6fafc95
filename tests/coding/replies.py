"""What the scripted model says to have Claude Code or Codex act."""

import json

from tests.models.server import Reply, call


def write(cli, path, text):
    if cli == "claude":
        return call("Write", file_path=str(path), content=f"{text}\n")
    patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\n"
    return Reply(calls=(("apply_patch", patch),), is_free_form=True)


def shell(cli, command):
    return call("Bash", command=command) if cli == "claude" else call("exec_command", cmd=command)


def verdict(cli, passed, *problems):
    said = {"pass": passed, "findings": [{"problem": it, "evidence": "here", "blocking": True} for it in problems]}
    return call("StructuredOutput", **said) if cli == "claude" else json.dumps(said)


def in_turn(*replies):
    """One reply after each tool result. A function among them is given the request."""

    def script(request):
        reply = replies[min(len(request.latest_results), len(replies) - 1)]
        return reply(request) if callable(reply) else reply

    return script
