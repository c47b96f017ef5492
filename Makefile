VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BUILD = CGO_ENABLED=0 go build -ldflags '-s -w -X main.version=$(VERSION)'
FUZZ_TIME ?= 30s
SOURCE = .
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
IMAGE_TOOL = GOOS= GOARCH= go -C tools/release run ./image
CONTROL_PLANE = tools/get etcd kube-apiserver kube-controller-manager

.PHONY: build test compat compat-record demo bench guards fuzz image e2e lint generate dist clean

build: ## Build bin/gleaner
	$(BUILD) -o bin/gleaner ./cmd/gleaner

test: ## Run every test, with the race detector, on a real control plane
	@$(CONTROL_PLANE) kubectl helm prometheus promtool minio >/dev/null
	go test -race -count=1 -parallel 6 -timeout 40m ./...
	go -C tools/dashboards test -race -count=1 ./...

# test/compat takes the metrics from docs/metrics.md, so both targets first test that the page is up to date.
compat: ## Check that the commands, flags, chart values, metrics and Go API of every release still exist unchanged
	go test -count=1 -run '^TestGenerated' ./metrics
	go run ./test/compat

compat-record: ## Record RELEASE=NAME for make compat, from this checkout or the one in SOURCE=FOLDER
	@test -n "$(RELEASE)" || { echo "usage: make compat-record RELEASE=NAME [SOURCE=FOLDER]" >&2; exit 2; }
	go -C "$(SOURCE)" test -count=1 -run '^TestGenerated' ./metrics
	go run ./test/compat -source "$(SOURCE)" -record "$(RELEASE)"

demo: build ## Show gleaner at work on a control plane of its own
	@$(CONTROL_PLANE) >/dev/null
	@go build -o bin/demo ./test/demo
	@bin/demo "$(CURDIR)/bin/gleaner"

bench: build ## Measure speed and memory against baselines; about 30 minutes, on Linux
	@$(CONTROL_PLANE) minio >/dev/null
	go test -run '^$$' -bench . -benchtime 1x ./internal/controller
	@go build -o bin/bench ./test/bench
	bin/bench $(BENCH_FLAGS)

guards: ## Take each safety guard out, and check that a test fails; about 45 minutes
	@$(CONTROL_PLANE) >/dev/null
	go run ./test/guards '$(GUARD)'

# By default, shrinking one large input may take longer than all of FUZZ_TIME.
fuzz: ## Fuzz each parser for FUZZ_TIME
	for package in ./internal/duration ./internal/kinds ./cmd/gleaner ./store; do \
		go test -run '^$$' -fuzz . -fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x $$package || exit; \
	done

image: ## Build IMAGE=NAME:TAG into dist/image.tar, for this machine's architecture or GOARCH
	@test -n "$(IMAGE)" || { echo "usage: make image IMAGE=NAME:TAG" >&2; exit 2; }
	GOOS=linux $(BUILD) -trimpath -o bin/image/gleaner ./cmd/gleaner
	@mkdir -p dist
	$(IMAGE_TOOL) -tag "$(IMAGE)" -o "$(CURDIR)/dist/image.tar" "$(CURDIR)/bin/image/gleaner"
	@for engine in docker podman; do if $$engine info >/dev/null 2>&1; then exec $$engine load --input dist/image.tar; fi; done

e2e: build ## Install the chart on the cluster named by E2E_KUBECONFIG and E2E_CONTEXT; see docs/contributing.md
	E2E_KUBECONFIG="$(abspath $(E2E_KUBECONFIG))" E2E_CONTEXT="$(E2E_CONTEXT)" IMAGE="$(IMAGE)" JOB_IMAGE="$(JOB_IMAGE)" \
		go test -tags e2e -count=1 -parallel 3 -timeout 20m -v ./test/e2e

lint: ## Run go vet, golangci-lint and helm lint
	go vet -tags e2e ./...
	go -C tools/dashboards vet ./...
	lint=$$(tools/get golangci-lint)/golangci-lint && "$$lint" run ./... && cd tools/dashboards && "$$lint" run ./...
	"$$(tools/get helm)/helm" lint --strict charts/gleaner --values test/chart/testdata/everything.yaml

generate: ## Rewrite the files that are generated from the code
	GENERATE=1 go test -count=1 -p 1 -run '^TestGenerated' ./cmd/... ./internal/... ./metrics ./store ./test/chart
	go -C tools/dashboards run .

dist: ## Build release archives into dist
	@set -e; for platform in $(PLATFORMS); do \
		name=gleaner-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		echo "dist/$$name.tar.gz"; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(BUILD) -trimpath -o dist/$$name/gleaner ./cmd/gleaner; \
		cp -R README.md docs dist/$$name/; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done

clean: ## Remove what was built and downloaded
	rm -rf bin dist .tools
