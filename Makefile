# docs/development/testing.md describes these targets.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
# Helm and krew need a semantic version. Without one in VERSION, it is the chart's own.
CHART_VERSION := $(or $(shell echo '$(VERSION)' | sed -nE 's/^v?([0-9]+\.[0-9]+\.[0-9]+(-[-.0-9A-Za-z]+)?)$$/\1/p'),$(shell sed -n 's/^version: //p' charts/gleaner/Chart.yaml))
export VERSION CHART_VERSION
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
FUZZ_TIME ?= 30s
IMAGE_TOOL = GOOS= GOARCH= go -C tools/release run ./image
CONTROL_PLANE = tools/get etcd kube-apiserver kube-controller-manager

.PHONY: build quick test watch-test demo bench guards quick-guards fuzz image e2e lint generate dist release publish release-test clean

build: ## Build bin/gleaner
	$(BUILD) -o bin/gleaner ./cmd/gleaner

# A new package or test is part of this unless it is named here.
quick: lint ## Run the linter, and every test that needs no control plane
	@tools/get helm promtool >/dev/null
	go test -count=1 -vet=off -skip '^TestPlanOfEveryFixture$$' $$(go list ./... | grep -v '/test/integration$$')
	go -C tools/dashboards test -count=1 ./...

test: ## Run every test, with the race detector, on a real control plane
	@$(CONTROL_PLANE) kubectl helm prometheus promtool minio >/dev/null
	go test -race -count=1 -parallel 6 -timeout 40m ./...
	go -C tools/dashboards test -race -count=1 ./...

WATCH_TESTS = $(shell cd test/integration && sed -n 's/^func \(Test[A-Za-z0-9]*\).*/\1/p' \
	quiet_test.go watches_test.go continuity_test.go startup_test.go | paste -sd '|' -)

watch-test: ## Run only the tests of watches, on the etcd that ETCD_VERSION names
	@$(CONTROL_PLANE) >/dev/null
	go test -race -count=1 -parallel 6 -run '^($(WATCH_TESTS))$$' ./test/integration

demo: build ## Show gleaner at work on a control plane of its own
	@$(CONTROL_PLANE) >/dev/null
	@go build -o bin/demo ./test/demo
	@bin/demo "$(CURDIR)/bin/gleaner"

bench: build ## Measure speed and memory against baselines; about 90 minutes, on Linux
	@$(CONTROL_PLANE) minio >/dev/null
	go test -run '^$$' -bench . -benchtime 1x ./internal/controller
	@go build -o bin/bench ./test/bench
	bin/bench $(BENCH_FLAGS)

guards: ## Switch each safety guard off, or those that match GUARD, and check that its test notices
	@$(CONTROL_PLANE) >/dev/null
	go run ./test/guards '$(GUARD)'

quick-guards: ## Do that with only the tests that need no control plane
	go run ./test/guards -quick '$(GUARD)'

# By default, shrinking one large input may take longer than all of FUZZ_TIME.
fuzz: ## Run each fuzz target, or those that match FUZZ, for FUZZ_TIME
	@targets=$$(grep -rEo --include='*_test.go' --exclude-dir='.?*' '^func Fuzz[[:alnum:]_]*' . | sed 's/:func /:/' | grep -E ':.*($(or $(FUZZ),.))' | sort); \
	test -n "$$targets" || { echo "no fuzz target matches FUZZ" >&2; exit 2; }; \
	for target in $$targets; do \
		echo "$$target"; \
		go test -run '^$$' -fuzz "^$${target#*:}\$$" -fuzztime $(FUZZ_TIME) -fuzzminimizetime 20x "$${target%/*}" || failed="$$failed $$target"; \
	done; \
	test -z "$$failed" || { echo "failed:$$failed" >&2; exit 1; }

image: ## Build IMAGE=NAME:TAG into dist/image.tar, for this machine's architecture or GOARCH
	@test -n "$(IMAGE)" || { echo "usage: make image IMAGE=NAME:TAG" >&2; exit 2; }
	GOOS=linux $(BUILD) -o bin/image/gleaner ./cmd/gleaner
	@mkdir -p dist
	$(IMAGE_TOOL) -tag "$(IMAGE)" -o "$(CURDIR)/dist/image.tar" "$(CURDIR)/bin/image/gleaner"
	@for engine in docker podman; do if $$engine info >/dev/null 2>&1; then exec $$engine load --input dist/image.tar; fi; done

e2e: build ## Install the chart on the cluster named by E2E_KUBECONFIG and E2E_CONTEXT; see docs/development/testing.md
	E2E_KUBECONFIG="$(abspath $(E2E_KUBECONFIG))" E2E_CONTEXT="$(E2E_CONTEXT)" IMAGE="$(IMAGE)" JOB_IMAGE="$(JOB_IMAGE)" \
		go test -tags e2e -count=1 -parallel 3 -timeout 20m -v ./test/e2e

lint: ## Run go vet, golangci-lint and helm lint
	go vet -tags e2e,release ./...
	go -C tools/dashboards vet ./...
	go -C tools/release vet ./...
	lint=$$(tools/get golangci-lint)/golangci-lint && "$$lint" run ./... && cd tools/dashboards && "$$lint" run ./... && cd ../release && "$$lint" run ./...
	"$$(tools/get helm)/helm" lint --strict charts/gleaner --values test/chart/testdata/everything.yaml

generate: ## Rewrite the files that are generated from the code
	go run ./tools/generate
	go -C tools/dashboards run .

dist: ## Build the archives, with their checksums and SBOMs, into dist
	tools=$$(tools/get goreleaser cyclonedx-gomod) && PATH="$$tools:$$PATH" goreleaser release --snapshot --clean --timeout 1h

release: dist ## Also build the image, the chart and the krew manifest, whose links start with RELEASE_URL
	RELEASE_URL="$(RELEASE_URL)" tools/release/package

publish: ## Build a release, and push its image and chart to REGISTRY=HOST/PATH
	@test -n "$(REGISTRY)" || { echo "usage: make publish REGISTRY=HOST/PATH" >&2; exit 2; }
	$(MAKE) release
	tools/release/publish "$(REGISTRY)"

release-test: ## Build a release twice, publish it to a registry on loopback, and run gleaner from its archive
	@$(CONTROL_PLANE) crane helm >/dev/null
	go test -tags release -count=1 -timeout 1h ./test/release

clean: ## Remove what was built and downloaded
	rm -rf bin dist .tools
