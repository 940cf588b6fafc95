# Takes checksums at no more than four a second, however many workers and runs there are. The urgent one is last in
# the plan, and starts first.
#
#   waybill run examples/limits/plan.yaml --id limits

name: limits

limits:
  disk: {concurrency: 2}

agents:
  hasher:
    python: checksums:checksum
    limit: {rate: 4/s}
    keys: [disk]
  timetable: {python: checksums:in_order}

steps:
  - id: bulk
    agent: hasher
    for_each: [bisect, heapq, shlex, textwrap, fnmatch]

  - id: urgent
    agent: hasher
    wait_for: []
    priority: 10
    input: secrets

  - id: starts
    agent: timetable
    input: "{{ steps.bulk.output + [steps.urgent.output] }}"
