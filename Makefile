# make demo      builds an example through the local farm
# make test      runs every check and test, as CI does
# make quick     runs go vet and the tests of single packages, but not those in test/
# make fetch     installs the packages, the CUDA toolkit, Open MPI 5 and the Debian roots that the tests use
# make bench     measures kiln against its peers; ROWS=regexp chooses rows
# make build     builds bin/kiln
# make dist      makes tarballs, .deb and .rpm in dist/; DIST_PLATFORMS=linux/amd64 chooses, and VERSION=1.2.0 names them
# make compat    tries this tree with the last release: make compat PREVIOUS=REVISION
# make generate  regenerates the protobuf code and docs/cli.md

BUF           := github.com/bufbuild/buf/cmd/buf@v1.66.0
PROTOC_GO     := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
PROTOC_GRPC   := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
NFPM          := github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0
PLATFORMS     := linux/arm64 linux/ppc64le darwin/arm64 linux/amd64
# These take minutes to compile, so their versions are ones that conda-forge has built.
PREBUILT      := $(if $(shell command -v micromamba),$(BUF) $(GOLANGCI_LINT))

# COMMAND-OR-FILE=PACKAGE
DEMO_PACKAGES := git=git gcc=gcc /usr/include/stdio.h=libc6-dev autoconf=autoconf automake=automake libtoolize=libtool bwrap=bubblewrap
TEST_PACKAGES := $(DEMO_PACKAGES) g++=g++ gfortran=gfortran clang=clang ld.lld=lld cmake=cmake meson=meson ninja=ninja-build pkg-config=pkg-config \
	ccache=ccache git-lfs=git-lfs gdb=gdb pgrep=procps patch=patch ssh=openssh-client sshd=openssh-server \
	slurmctld=slurm-wlm munged=munge ss=iproute2 /usr/share/lmod/lmod/init/bash=lmod \
	qemu-aarch64-static=qemu-user-static mmdebstrap=mmdebstrap chromium=chromium \
	docker-registry=docker-registry skopeo=skopeo mksquashfs=squashfs-tools rpmbuild=rpm fakeroot=fakeroot dpkg-buildpackage=dpkg-dev \
	/usr/include/gtest/gtest.h=libgtest-dev mpirun.mpich=mpich /usr/share/doc/libmpich-dev=libmpich-dev \
	mpirun.openmpi=openmpi-bin /usr/share/doc/libopenmpi-dev=libopenmpi-dev
BENCH_PACKAGES := $(DEMO_PACKAGES) g++=g++ pkg-config=pkg-config ccache=ccache rsync=rsync buildbot=buildbot buildbot-worker=buildbot-worker \
	mmdebstrap=mmdebstrap docker-registry=docker-registry skopeo=skopeo umoci=umoci

# Each version of a tool has its own directory, which checkouts share.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/kiln-dev
tool_dir = $(TOOLS)/$(notdir $(1))
tool = $(call tool_dir,$(1))/$(firstword $(subst @, ,$(notdir $(1))))
# Two runs of micromamba at once spoil each other, so this and deploy/dev/cuda take one lock.
from_conda = mkdir -p $(@D) && flock $(TOOLS) micromamba create -q -y -p $(@D)/conda --override-channels -c conda-forge $(subst @v,=,$(notdir $(1))) && ln -sf conda/bin/$(@F) $@
define install_rule
$(call tool,$(1)):
	@echo "Installing $(notdir $(1)) into $$(@D)"
	@$(if $(filter $(1),$(PREBUILT)),$$(call from_conda,$(1)) ||) GOBIN=$$(@D) $$(QUICK) go install $(1)
endef

# On a new machine most of make test is Go's compiler, which these make faster. All that has them shares one set of compiled packages.
NO_DWARF = GOFLAGS='$(shell go env GOFLAGS) -gcflags=all=-dwarf=false -ldflags=-w'
QUICK    = $(NO_DWARF) GOGC=400 CGO_ENABLED=0

.PHONY: compat build demo bench test quick packages fetch lint generated cross race unit generate

build:
	CGO_ENABLED=0 go build -o bin/kiln ./cli/kiln

# The demo has a home of its own, so that it needs no login and touches none.
demo: export KILN_HOME := $(CURDIR)/bin/demo
demo: export KILN_TOKEN :=
demo: export KILN_SERVER :=
demo: build
	@deploy/dev/install-packages $(DEMO_PACKAGES)
	bin/kiln build examples/ring
	bin/kiln get $$(bin/kiln ls -n 1 2>/dev/null | awk 'NR == 2 {print $$1}') -t release -o bin/demo/out
	. bin/demo/out/release/env.sh && ring 4
	@bin/kiln local stop

# docs/performance.md explains the variables.
RUNS    ?= 5
UCX     ?= $(TOOLS)/source/ucx
OPENMPI ?= $(TOOLS)/source/openmpi
DEBIAN  = $(shell . /etc/os-release && echo $$VERSION_CODENAME)
bench: build | $(UCX) $(OPENMPI)
	@deploy/dev/install-packages $(BENCH_PACKAGES)
	@deploy/dev/check-sandbox
	@deploy/dev/image-root $(DEBIAN) $(TOOLS)/root-$(DEBIAN).tar
	go build -o bin/bench ./test/bench
	@bin/bench -rows '$(value ROWS)' -runs $(RUNS) -ucx '$(UCX)' -openmpi '$(OPENMPI)' -image-root '$(TOOLS)/root-$(DEBIAN).tar' $(BENCH_FLAGS)

$(TOOLS)/source/%:
	@deploy/dev/install-packages dpkg-source=dpkg-dev
	@deploy/dev/debian-source $* $@

DIST_PLATFORMS ?= $(sort $(PLATFORMS) darwin/amd64)
.PHONY: dist
dist: $(call tool,$(NFPM))
	@deploy/package/dist $< dist $(DIST_PLATFORMS)

compat: $(call tool,$(BUF))
	@test -n '$(PREVIOUS)' || { echo "Name the last release, as in: make compat PREVIOUS=HEAD~20"; exit 2; }
	@old=$$(mktemp -d) && trap 'rm -rf $$old' EXIT && git archive '$(PREVIOUS)' | tar -xC $$old && \
		$(call tool,$(BUF)) breaking --against $$old && go build -C $$old -o kiln ./cli/kiln && \
		go test -count=1 -tags compat ./test/e2e -run TestThePreviousRelease -previous $$old/kiln

# Downloads and compilers work side by side. The tests then have the machine to themselves.
test:
	@$(MAKE) --no-print-directory -j4 fetch lint cross race
	@$(MAKE) --no-print-directory generated unit

# It shares its compiled packages with make test.
quick: packages
	$(QUICK) go vet ./...
	$(QUICK) go test -vet=off $$(go list ./... | grep -v /kiln/test/)

packages:
	@deploy/dev/install-packages $(TEST_PACKAGES)
	@deploy/dev/check-sandbox

# A failure here is left to the tests, which say what they lack.
fetch: packages
	-@deploy/dev/cuda $(TOOLS)/cuda
	-@test -x $(TOOLS)/openmpi5/bin/mpirun || flock $(TOOLS) micromamba create -q -y -p $(TOOLS)/openmpi5 --override-channels -c conda-forge openmpi=5.0 >/dev/null
	-@deploy/dev/foreign-root ppc64le $(TOOLS)/root-ppc64le
	-@deploy/dev/foreign-root aarch64 $(TOOLS)/root-aarch64
	-@deploy/dev/image-root bullseye $(TOOLS)/root-bullseye.tar

# The linter's cache holds paths, so a checkout must not get what another has put there.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: $(call tool,$(GOLANGCI_LINT)) $(call tool,$(BUF))
	go mod tidy -diff
	@echo go vet ./...; $(QUICK) go vet ./...
	@echo golangci-lint run; $(QUICK) $(call tool,$(GOLANGCI_LINT)) run
	$(call tool,$(BUF)) lint
	$(call tool,$(BUF)) format --diff --exit-code

GENERATORS := $(foreach t,$(BUF) $(PROTOC_GO) $(PROTOC_GRPC),$(call tool,$(t)))
buf_generate = PATH="$(call tool_dir,$(PROTOC_GO)):$(call tool_dir,$(PROTOC_GRPC)):$$PATH" $(call tool,$(BUF)) generate

generate: $(GENERATORS)
	rm -f proto/kiln/v1/*.pb.go
	$(buf_generate)
	go test ./cli -run TestReference -update

generated: $(GENERATORS)
	@fresh=$$(mktemp -d) && trap 'rm -rf $$fresh' EXIT && $(buf_generate) -o $$fresh && \
		diff -r -x '*.proto' -x names.go -x state.go $$fresh/proto proto || { echo "The generated code is stale; run make generate."; exit 1; }

cross:
	@for platform in $(PLATFORMS); do \
		echo "Building for $$platform"; \
		$(QUICK) GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -o /dev/null ./cli/kiln || exit; \
	done

# Compiles for unit, whose GOGC would reach the code under test.
race: packages
	@$(NO_DWARF) GOGC=400 go build -race ./...

# The end-to-end tests build the binary themselves, which Go's test cache cannot see.
# They often wait for the autotools' own sleeps, so more of them run at once than there may be cores.
unit:
	@export $(NO_DWARF) GORACE=atexit_sleep_ms=0 KILN_TEST_TOOLS='$(abspath $(TOOLS))' KILN_TEST_LEFT_OUT=$$(mktemp) && \
		trap 'rm $$KILN_TEST_LEFT_OUT' EXIT; \
		(set -x; go test -race -vet=off -count=1 -parallel 4 -timeout 45m ./...); status=$$?; \
		sed '1i These tests were left out:' $$KILN_TEST_LEFT_OUT; exit $$status

$(foreach t,$(BUF) $(PROTOC_GO) $(PROTOC_GRPC) $(GOLANGCI_LINT) $(NFPM),$(eval $(call install_rule,$(t))))
