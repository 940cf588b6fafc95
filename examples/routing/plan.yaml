# Sorts lines by language. One that the rules are unsure of goes to a person, and the others do not wait for it.
#
#   waybill run examples/routing/plan.yaml --id routing
#   waybill answer routing 'lines[3].ask' French
#   waybill resume routing
#
# With nothing to sort, a stop condition ends the run:
#
#   waybill run examples/routing/plan.yaml --id nothing --input text=

name: routing

inputs:
  text:
    default: |
      The parcel is late and it was not tracked.
      Das Paket ist nicht angekommen und ich warte.
      Le colis est en retard et je ne suis pas content.
      Merci beaucoup !

agents:
  splitter: {python: languages:split}
  guesser: {python: languages:guess}
  labeller: {command: [cat]}

steps:
  - id: split
    agent: splitter
    input: "{{ inputs.text }}"
    stop:
      - when: "{{ output | length == 0 }}"
        reason: there is nothing to sort

  - id: lines
    for_each: "{{ steps.split.output }}"
    max_parallel: 2
    tolerate: 5%
    steps:
      - id: guess
        agent: guesser
        input: "{{ item }}"
      - id: ask
        agent: user
        when: "{{ steps.guess.output.confidence < 0.6 }}"
        input: "Which language is this? {{ item }}"
        form:
          language: {choices: [English, French, German]}
      - id: label
        agent: labeller
        input: "{{ (steps.ask.output or steps.guess.output).language }}: {{ item }}"
