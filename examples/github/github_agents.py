"""Agents that talk to GitHub through `gh`. Only these have its login; the coding agents never do."""

import json
import subprocess


def gh(*arguments, stdin=""):
    done = subprocess.run(["gh", *arguments], input=stdin, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(f"gh {' '.join(arguments[:2])} failed: {done.stderr.strip()}")
    return done.stdout.strip()


def open_issues(input):
    options = [f"--repo={input['repository']}", f"--label={input['label']}", "--json=number,title,body"]
    return json.loads(gh("issue", "list", *options))


def open_pull_request(input, ctx):
    place = [f"--repo={input['repository']}", f"--head={input['branch']}"]

    def create():
        return gh("pr", "create", *place, f"--title={input['title']}", "--body-file=-", stdin=input["body"])

    def look_up():
        found = json.loads(gh("pr", "list", *place, "--state=all", "--json=url"))
        return found[0]["url"] if found else None

    # If the answer to `create` is lost, the next attempt looks before it acts. A later run opens no second one.
    key = f"pull request {input['repository']} {input['branch']}"
    return ctx.effect(key, create, lookup=look_up, scope="project")
