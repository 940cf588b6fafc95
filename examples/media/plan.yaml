# Makes a short film: script → assets → clips → cut. It needs no model, and the film is an animated SVG.
#
#   waybill run examples/media/plan.yaml --id media
#
# The boat gets another colour. Only it, the two clips that show it, and the cut are made again:
#
#   waybill replan media examples/media/plan.yaml --input 'colours={"sun": "gold", "boat": "crimson", "gull": "white"}'
#   waybill resume media
#   waybill output media --to film

name: media

inputs:
  story: {default: The sun rises. A boat sails under the sun. A gull circles. The gull follows the boat.}
  colours: {type: json, default: {sun: gold, boat: sienna, gull: white}}

agents:
  writer: {python: film:script}
  artist: {python: film:draw}
  animator: {python: film:animate}
  editor: {python: film:cut}

steps:
  - id: script
    agent: writer
    input: "{{ inputs.story }}"

  - id: assets
    agent: artist
    for_each: "{{ steps.script.output.assets }}"
    input: {name: "{{ item }}", colour: "{{ inputs.colours[item] }}"}

  # A clip is given only the assets of its own scene, so a change to any other leaves its input as it was.
  - id: clips
    agent: animator
    for_each: "{{ steps.script.output.scenes }}"
    input:
      caption: "{{ item.caption }}"
      assets: "{{ steps.assets.output | selectattr('name', 'in', item.assets) | list }}"
    accept:
      - files: [clip.svg]

  - id: cut
    agent: editor
    input: "{{ steps.clips.output }}"
    files: ["{{ steps.clips.files }}"]
    accept:
      - files: [film.svg]
