# The team of every plan in this folder, and of:
#
#   waybill ask "Explain these guarantees to a new user, and have it reviewed" --attach docs/guarantees.md --team examples/teams/waybill.yaml
#
# It needs ANTHROPIC_API_KEY. For a local server, write {model: "openai:NAME", base_url: "http://127.0.0.1:8080/v1"} once, below.

agents:
  commander: &model {model: "anthropic:claude-sonnet-5-5"}

  researcher:
    <<: *model
    description: Finds evidence in the files that it is given
    instructions: Report only what the files say. Give each claim its source, as the file's name and a short quotation.

  writer:
    <<: *model
    description: Writes, edits and translates prose
    instructions: Write plainly and briefly. Answer with the text alone.

  reviewer:
    <<: *model
    description: Checks another agent's work against its task
