VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
BUILD = CGO_ENABLED=0 go build -ldflags '-s -w -X main.version=$(VERSION)'
PLATFORMS = linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
CONTROL_PLANE = tools/get etcd kube-apiserver kube-controller-manager >/dev/null

.PHONY: build test demo lint generate dist clean

build: ## Build bin/gleaner
	$(BUILD) -o bin/gleaner ./cmd/gleaner

test: ## Run every test, with the race detector, on a real control plane
	@$(CONTROL_PLANE)
	go test -race -count=1 -parallel 6 -timeout 40m ./...

demo: build ## Show gleaner at work on a control plane of its own
	@$(CONTROL_PLANE)
	@go build -o bin/demo ./test/demo
	@bin/demo "$(CURDIR)/bin/gleaner"

lint: ## Run go vet and golangci-lint
	go vet ./...
	"$$(tools/get golangci-lint)/golangci-lint" run ./...

generate: ## Rewrite the files that are generated from the code
	GENERATE=1 go test -count=1 -p 1 -run '^TestGenerated' ./cmd/... ./internal/... ./metrics/...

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
