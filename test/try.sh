#!/usr/bin/env bash
# Runs the installer against a throwaway cluster, passing on any arguments.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -t 0 && -t 2 ]] || set -- --yes "$@"

engine_works() {
  local engine
  for engine in docker podman nerdctl; do
    "$engine" info >/dev/null 2>&1 && return
  done
  return 1
}

on_kind() {
  trap 'printf "\nRemove the cluster with:\n  bin/karmada-install uninstall --kind\n" >&2' EXIT
  bin/karmada-install --kind "$@"
}

on_lab() {
  if [[ $(uname) != Linux || $EUID != 0 ]]; then
    echo "make try needs a running Docker, Podman or nerdctl, or else root on Debian for the lab." >&2
    echo "bin/karmada-install demo needs neither." >&2
    exit 1
  fi
  make --no-print-directory lab
  export LAB_NAME=try
  bin/lab flags >/dev/null 2>&1 || bin/lab up --members 1 --member-nodes 1
  trap 'printf "\nRemove it all with:\n  bin/lab down --name try\n" >&2' EXIT

  local flags directory
  read -ra flags < <(bin/lab flags)
  directory=$(dirname "$(bin/lab kubeconfig host)")
  bin/lab run bin/karmada-install "${flags[@]}" --karmada-data "$directory/karmada" "$@"
  cat >&2 <<EOF

The lab has a network of its own, so run commands through it:
  bin/lab run --name try bin/karmada-install status
  bin/lab run --name try bin/karmada-install join member1 --cluster-kubeconfig $directory/member1.config
  bin/lab run --name try kubectl --kubeconfig $directory/karmada/karmada-apiserver.config get clusters
EOF
}

case ${ON:-} in
  kind) on_kind "$@" ;;
  lab) on_lab "$@" ;;
  "") if engine_works; then on_kind "$@"; else on_lab "$@"; fi ;;
  *) echo "ON must be kind or lab, not $ON" >&2; exit 2 ;;
esac
