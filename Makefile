# Each target installs whatever it lacks first.
.PHONY: run test lint bench

# Naming a shell also makes the old make of macOS search the new PATH.
SHELL := /bin/bash
export PATH := $(or $(CARGO_HOME),$(HOME)/.cargo)/bin:$(PATH)

run:
	@scripts/setup build
	@cargo run --release --locked --package cos -- chat

test:
	@scripts/setup test
	@scripts/test

lint:
	@scripts/setup lint
	@scripts/lint

bench:
	@scripts/setup bench
	@benches/run
