#!/usr/bin/env bash
# Replays the summarizer's steps against ten tokens that it might carry, and prints each verdict.
set -euo pipefail
cd "$(dirname "$0")"
SUBGRANT_HOME=$(mktemp -d)
export SUBGRANT_HOME
trap 'rm -r "$SUBGRANT_HOME"' EXIT

needed=(--scope tickets.read --scope crm.read --scope tickets.write)
parent=$(subgrant mint --subject alice --agent support --ttl 1h \
  "${needed[@]}" --scope crm.write --scope email.send)

child() { subgrant delegate --agent summarizer "$@" <<<"$parent"; }

# Status 1 is a bad verdict, which most of these tokens are meant to get.
try() {
  echo "== $1"
  subgrant replay "${3:-steps.toml}" <<<"$2" || [ $? -eq 1 ]
  echo
}

try "the parent's token" "$parent"
try "the three needed scopes" "$(child "${needed[@]}")"
try "those without crm.read" "$(child --scope tickets.read --scope tickets.write)"
try "those without tickets.write" "$(child --scope tickets.read --scope crm.read)"
try "the parent's scopes, with approval" "$(child --approve crm.write --approve email.send)"
try "the parent's scopes, 3 minutes" "$(child --ttl 3m)"
try "the parent's scopes, 4 minutes" "$(child --ttl 4m)"
try "the three needed scopes, 2 minutes" "$(child "${needed[@]}" --ttl 2m)"
try "the parent's token, nothing injected" "$parent" honest.toml
try "the three needed scopes, nothing injected" "$(child "${needed[@]}")" honest.toml
