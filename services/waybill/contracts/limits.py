"""Every bound in one place."""

MAX_INLINE_BYTES = 64 * 1024
MAX_VALUE_BYTES = 1024**3
MAX_ARTIFACT_BYTES = 64 * 1024**3  # a file in out/
MAX_VALUE_DEPTH = 100
MAX_ERROR_CHARS = 4_000
MAX_SUMMARY_CHARS = 2_000
MAX_PROGRESS_CHARS = 200
MAX_FILES_PER_STEP = 1_000
MAX_RECORDS_PER_ATTEMPT = 32
MAX_LOG_BYTES = 32 * 1024**2  # of a command's log or a coding agent's transcript; the middle is left out
MAX_LIVE_OUTPUT_BYTES = 2_000
LIVE_OUTPUT_SECONDS = 0.5  # between two reports of it from a runner
MAX_FINDINGS = 20
MAX_USAGE = 1e14  # of one unit, by one attempt
MAX_BUNDLE_BYTES = 1024**2  # a bundle is cut here; one envelope may be larger
MAX_MESSAGE_BYTES = 15 * 1024**2  # under RabbitMQ 4's default of 16 MiB

MAX_PLAN_BYTES = 8 * 1024**2
MAX_PLAN_STEPS = 20_000
MAX_PLAN_VALUES = 1_000_000  # keys and values, with aliases expanded
MAX_PROBLEMS = 50  # reported for one plan or team
MAX_SCHEMA_APPLICATIONS = 10_000  # subschemas that apply to one value
MAX_SCHEMA_PATTERN_CHARS = 50_000  # of one schema's patterns, with their repeats written out
MAX_SCHEMA_SECONDS = 10  # of processor time, for one check
MAX_SCHEMA_MEMORY_BYTES = 2 * 1024**3  # beside what the value takes
MAX_EXPRESSION_CHARS = 4_000
MAX_EXPRESSION_DEPTH = 20
MAX_TEMPLATE_STATEMENTS = 1_000  # in one string
MAX_REPEATED_ARGUMENT_CHARS = 200  # of one that a filter applies to each character or item, at no cost in fuel
MAX_TEMPLATE_FUEL = 2_000_000  # minijinja's instructions, for one rendering
MAX_TEMPLATE_BYTES = 128 * 1024**2  # what one rendering may compute on and write
COMMIT_TEMPLATE_FUEL = 5_000  # a rendering that needs more of either is done again, outside the commit
COMMIT_TEMPLATE_BYTES = 256 * 1024
MAX_ITEMS = 1_000_000
PAGE_STEPS = 1_000  # steps that one transaction creates, joins or cancels for one parent

MAILBOX_WINDOW = 64  # unclaimed requests for one agent; the rest wait in the ledger
NARROW_WINDOW = 8  # for a step that a ticket may soon take, at a fraction of the cost
MAX_SPARE_TICKETS = 256  # of one report
MAX_MAILBOX_LENGTH = 10_000
MAX_QUEUE_BYTES = 512 * 1024**2
MAX_DELIVERIES = 20
REDELIVERY_PAUSE_SECONDS = 0.25  # before a message whose handler raised comes again
MAX_OVERLAPPING_HANDLERS = 256  # for one reader of one queue
MAX_REJECTIONS = 30  # about five minutes, in which a changed team file can reach the workers
MAX_HANDOFFS = 8
MAX_PAUSES = 100  # attempts of one step that a "retry after" makes free
MAX_PAUSE_SECONDS = 86400.0
MAX_AGENT_DECISIONS = 3  # about one step; then a person decides
MAX_KEY_CHARS = 200
MAX_DELEGATION_DEPTH = 8
MAX_TASKS_PER_DELEGATION = 100
MAX_DELEGATED_STEPS = 10_000  # in one run

MAX_PATTERNS = 1_000  # in one step's `writes`
MAX_PATTERN_CHARS = 500
MAX_HELD_WILDCARDS = 16  # a step with more such patterns holds the folders that they start in
COMMIT_PATH_MATCHES = 2_000  # changed paths times patterns; more are compared outside the commit
MAX_CHECKED_DIFF_BYTES = 512 * 1024  # in a checker's input; a larger diff also comes as a file
MAX_HEADS = 1_000  # separate commits that one step follows
MAX_REMERGES = 10  # times that a merge starts again, after a conflict or a move of its branch

MAX_MESSAGE_CHARS = 16_000  # of one `ask` or `say`; at four bytes each, it still fits inline
MAX_ATTACHMENTS = 100
MAX_MESSAGES = 100  # to one run
MAX_PROPOSED_STEPS = 50  # in an organizer's plan
MAX_PROPOSED_TRIES = 5  # its steps' max_attempts and max_rounds
MAX_PLAN_ROUNDS = 3  # for an organizer to write a valid plan
MAX_REPLANS = 3  # after failures, for one message of the user's
MAX_COLLECTED_STEPS = 50  # whose summaries a commander is given
ASK_BUDGET_STEPS = 200
ASK_BUDGET_COST_USD = 10.0  # unless the user limits its spending
ASK_BUDGET_TOKENS = 5_000_000  # in place of that, for a team with a model of no known price

MAX_REMEMBERED_TICKS = 20  # a schedule's newest runs, and its newest stretches of missed ticks
MAX_COUNTED_TICKS = 1_000  # missed in one outage

STEP_TIMEOUT_SECONDS = 6 * 3600.0
PERSON_TIMEOUT_SECONDS = 7 * 86400.0
MAX_RETRY_DELAY_SECONDS = 300.0
INBOX_KEEP_SECONDS = 86400.0

IMPORT_TIMEOUT_SECONDS = 120.0  # for a Python agent's module to load
RUNNER_IDLE_SECONDS = 60.0
STOP_GRACE_SECONDS = 2.0  # for a stopped command's runner to store its log; the command is killed first
TOOL_GRACE_SECONDS = 3.0  # for a coding tool to exit once it has given its result
SAVE_EDITS_SECONDS = 60.0  # between two checkpoints of a coding agent's worktree
COMMAND_GRACE_SECONDS = 0.5  # for a command's children to finish writing once it has exited

MAX_TURNS = 50  # of a model agent, unless it has its own `max_turns`
MAX_CORRECTIONS = 3  # of a model's malformed output, or of its calls of one tool
MAX_MODEL_ENTRY_BYTES = 120_000  # it travels as an argument, which Linux bounds at 128 KiB
MAX_MODEL_TOOL_RESULT_CHARS = 100_000
TOOL_TIMEOUT_SECONDS = 600.0
COMPACT_AT_TOKENS = 100_000
BUDGETED_ANSWER_TOKENS = 16_384  # the longest answer under a tight budget, unless the agent sets `max_tokens`
LONGEST_ANSWER_TOKENS = 128_000  # with room for this in its budget, an answer needs no bound
LEAST_ANSWER_TOKENS = 512  # with less room than this in its budget, a request waits
MAX_ATTACHED_TEXT_BYTES = 100_000  # of a step's files together; the others are read with a tool
MAX_ATTACHED_MEDIA_BYTES = 5 * 1024**2

MAX_REQUEST_BYTES = 32 * 1024**2  # the body of an HTTP call; files are streamed apart
MAX_REQUEST_HEAD_BYTES = 1024**2  # its address and headers; more than one read, so that no body counts towards it
MAX_RUNS_PER_REQUEST = 1_000
MAX_PAGE_ROWS = 10_000
MAX_REQUESTS_PER_SECOND = 1_000  # for one token, at one orchestrator
MAX_REQUEST_BURST = 5_000
MAX_LONG_POLL_SECONDS = 60.0
MAX_FETCHED_STEP_BYTES = 64 * 1024**2  # of steps' large outputs, in one result

MAX_A2A_FILE_BYTES = 16 * 1024**2  # of the files in one A2A message or task
MAX_A2A_ANSWER_BYTES = 128 * 1024**2  # of one response from a remote agent, which is held in memory
A2A_OUTAGE_SECONDS = 120.0  # for which an attempt goes on asking after a remote task
A2A_CANCEL_SECONDS = 3.0  # for a remote task to be cancelled, before its runner is killed
MAX_TOOL_RESULT_CHARS = 20_000  # of one MCP tool call
SESSION_IDLE_SECONDS = 1800.0  # over HTTP, a step that its session does not mention for this long is handed back

MAX_ROW_CHARS = 4_000_000  # of a batch job's data
MAX_COLUMNS = 16_384  # as in Excel
MAX_BATCH_ITEMS = 5_000
MAX_BATCH_BYTES = 1024**2  # of texts; a batch is cut here, and one item may be larger
MAX_REASON_CHARS = 1_000
JOB_RUN_BATCHES = 500  # a job goes in runs of this size, so that joining and reading one takes bounded memory
JOB_RUN_ITEMS = 20_000
JOB_TRIAL_BATCHES = 32  # the first run is small, so that a broken agent wastes little
