export CGO_ENABLED := 0

INSTALLER := bin/karmada-install
LINTER ?= bin/tools/bin/golangci-lint
E2E := KARMADA_INSTALL_BIN=$(CURDIR)/$(INSTALLER) go test -tags e2e -count=1 -v -parallel $$(($$(getconf _NPROCESSORS_ONLN) + 1))

.PHONY: help build lab test test-unit test-api test-full lint try bench demo

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/karmada-install
	go build -ldflags '-s -w' -o $(INSTALLER) .

lab: ## Build bin/lab, which runs throwaway clusters (Linux)
	go build -ldflags '-s -w' -o bin/lab ./test/lab

# The race detector has every dependency compiled again. Without inlining and debug information, that takes a third less.
test-unit: ## Run the tests that need no cluster, with the race detector
	CGO_ENABLED=1 go test -race -gcflags='all=-l -dwarf=false' ./...

test-api: build ## Run the tests on API servers with no nodes (these need root on Linux)
	$(E2E) -timeout 1h -run '^TestAPI' ./test/e2e

test: build test-unit ## Run the unit, API and core cluster tests
	$(E2E) -timeout 1h -run '^Test(API|Core)' ./test/e2e

test-full: build test-unit ## Run every test; RUN=pattern selects cluster tests
	$(E2E) -timeout 6h -run '$(RUN)' ./test/e2e

lint: $(filter bin/%,$(LINTER)) ## Run golangci-lint; LINTER=golangci-lint uses your own copy
	$(LINTER) run

bin/tools/bin/golangci-lint:
	micromamba create -qy -p $(CURDIR)/bin/tools -c conda-forge golangci-lint=2.12.2

try: build ## Install Karmada on a throwaway cluster; ON=kind or ON=lab picks its kind
	@ON='$(ON)' test/try.sh $(ARGS)

bench: build ## Compare with karmadactl init; ARGS='-cases present -runs 3' selects
	KARMADA_INSTALL_BIN=$(CURDIR)/$(INSTALLER) go run ./test/bench $(ARGS)

demo: build lab ## Regenerate the demo's recording, cast and GIF; see docs/testing.md
	test/demo/record.sh
	$(MAKE) build
	test/demo/film.sh
