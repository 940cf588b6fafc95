# A step that a Node.js worker does; README.md has the commands.
agents:
  shout: {external: v1}
inputs:
  text: {default: hello from node}
steps:
  - id: shout
    agent: shout
    input: {text: "{{ inputs.text }}"}
    accept:
      - expect: "{{ output == input.text | upper }}"
