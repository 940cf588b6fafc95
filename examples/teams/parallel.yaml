# In parallel, then merged. The commander's step is given the summaries of the steps before it.
#
#   waybill run examples/teams/parallel.yaml

inputs:
  options: {type: json, default: [SQLite, PostgreSQL, plain files]}

steps:
  - id: notes
    agent: writer
    for_each: "{{ inputs.options }}"
    input: "In two sentences: when is {{ item }} the right way to store a program's data?"

  - id: merge
    agent: commander
    input: Merge the notes into one short guide to choosing.
