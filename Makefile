# Each target that needs .venv sets it up. Choose the interpreter with PYTHON=..., and pass options with ARGS=...
IS_RECENT := -c 'import sys; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11 python; do \
	$$name $(IS_RECENT) 2>/dev/null && { echo $$name; exit; }; done; echo python3)
BIN := .venv/bin
RUNTIME := .venv/runtime.stamp
DEV := .venv/dev.stamp
BYTECODE := .venv/bytecode.stamp
# Most of the libraries' modules are never imported, so each is compiled at its first use, and kept.
unexport PYTHONDONTWRITEBYTECODE
INSTALL := $(BIN)/python -m pip install --no-compile --quiet --disable-pip-version-check -c constraints.txt -e

# Command agents look their programs up on PATH.
export PATH := $(CURDIR)/$(BIN):$(PATH)

.PHONY: test demo up bench soak lint contracts install bytecode
.NOTPARALLEL:

# More processes than cores, since many tests wait for a lease or a server.
test: $(BYTECODE)
	$(BIN)/python -m pytest -p tests.scheduling -n 5 --dist loadgroup --no-loadscope-reorder $(ARGS)

demo: $(RUNTIME)
	$(BIN)/waybill run examples/audit/plan.yaml $(ARGS)

up:
	docker compose up --detach --wait $(or $(ARGS),--build)
	@echo "The console (this link works once, within ten minutes):"
	@docker compose exec -T orchestrator waybill console --at "http://$$(docker compose port orchestrator 7600)"
	@echo "The demo:"
	@echo "docker compose exec orchestrator sh -c 'waybill wait \"\$$(waybill submit plan.yaml)\"'"

bench: $(DEV)
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(DEV)
	$(BIN)/python -m tests.simulator --seeds 100000
	$(BIN)/python -m tests.soak $(ARGS)

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict services/waybill
	$(BIN)/lint-imports

contracts: $(RUNTIME)
	$(BIN)/python -m scripts.generate_contracts

install: $(DEV)

bytecode: $(BYTECODE)

# Or every pytest process would compile the same modules at once. A fault is left for the real run to report.
$(BYTECODE): $(DEV)
	-@$(BIN)/python -m pytest --collect-only >/dev/null
	@touch $@

# pip is the last thing that venv makes, so a half-made environment is made again.
$(BIN)/pip:
	@$(PYTHON) $(IS_RECENT) 2>/dev/null || { \
		echo "Waybill needs Python 3.11 or newer, but $(PYTHON) says: $$($(PYTHON) --version 2>&1)" >&2; \
		echo "Install a newer one, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python3.13" >&2; exit 1; }
	$(PYTHON) -m venv .venv

$(RUNTIME): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

$(DEV): pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[all,dev]'
	@touch $@ $(RUNTIME)
