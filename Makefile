PYTHON ?= python3
BIN := .venv/bin
HELM = "$$($(BIN)/python -c 'from provisioner import binaries; print(binaries.helm())')"
OUTPUT ?= install.yaml
PUBLISH := $(BIN)/python -m provisioner.cli.publish
INSTALLED := .venv/installed
# The tests start our programs hundreds of times, and some machines forbid Python to keep what it compiles.
COMPILE := $(BIN)/python -m compileall -q provisioner driver
PYTEST := $(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder tests/node tests/fleet tests/cluster tests/unit

.PHONY: demo demo-fleet test test-slow test-versions quick lint install install.yaml image release benchmark fuzz pins protos crd config

demo: $(INSTALLED) ## Install the driver and a broken bundle in a throwaway cluster
	@$(BIN)/provisioner sandbox demo

demo-fleet: $(INSTALLED) ## Roll a good version, a bad one and its fix over three throwaway clusters
	@$(BIN)/provisioner sandbox demo-fleet

test: lint ## Every check, and every test that is not marked slow
	$(COMPILE)
	$(PYTEST) -m 'not slow'

test-slow: $(INSTALLED) ## The tests that `test` leaves out: the longest, and most of those with Helm 3
	$(COMPILE)
	$(PYTEST) -m slow

quick: lint ## The checks and the tests that need no cluster
	$(BIN)/pytest -q tests/unit

test-versions: $(INSTALLED) ## The driver on a real node of every supported Kubernetes version
	ALL_VERSIONS=1 $(BIN)/pytest -v tests/node/test_versions.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(HELM) lint --strict bundles/*/

install: $(INSTALLED) ## Only set up .venv

$(INSTALLED): pyproject.toml constraints.txt
	@echo "Installing into .venv"
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[sandbox,dev]'
	@touch $@

install.yaml: $(INSTALLED) ## Render the driver's chart for `kubectl apply`; VALUES=FILE sets its values
	umask 077 && $(HELM) template dra-driver-cpu bundles/dra-driver-cpu --namespace kube-system \
		$(if $(VALUES),--values $(VALUES)) > $(OUTPUT)

# make hands BASE and REGISTRY on in the environment, so no shell ever reads them.
image: $(INSTALLED) ## Build the image; BASE=IMAGE or BASE=debootstrap chooses what it starts from
	@$(PUBLISH) image

release: $(INSTALLED) ## Push the image and both charts to REGISTRY=host/path, and write dist/
	@$(PUBLISH) release

benchmark: $(INSTALLED) ## Measure, on real clusters; ONLY=driver picks one part
	$(BIN)/python -m tests.benchmark $(ONLY)

fuzz: $(INSTALLED) ## Fuzz each of our parsers for ten minutes; ONLY=archives picks one
	$(BIN)/python -m pip install --quiet atheris
	$(BIN)/python -m tests.fuzz $(ONLY)

config crd: $(INSTALLED) ## Regenerate the CRDs from the types, the charts' versions, and config/ from the chart
	$(PUBLISH) config

protos: $(INSTALLED) ## Regenerate the protobuf stubs
	$(BIN)/python -m grpc_tools.protoc -I. --python_out=. --pyi_out=. driver/protos/*.proto provisioner/helm/protos/*.proto

pins: ## Resolve the dependencies afresh and rewrite constraints.txt
	$(PYTHON) -m venv --clear build/pins
	build/pins/bin/python -m pip install --quiet --editable '.[sandbox,dev]'
	build/pins/bin/python -m pip freeze --exclude-editable > constraints.txt
