version: 2
project_name: karmada-install

builds:
  - &installer
    id: installer
    binary: karmada-install
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags:
      - -s -w -X github.com/karmada-install/karmada-install/internal/cli.version={{ .Tag }}
    mod_timestamp: "{{ .CommitTimestamp }}"
  # kubectl runs this name as "kubectl karmada-install".
  - <<: *installer
    id: plugin
    binary: kubectl-karmada_install

archives:
  - &archive
    id: installer
    ids: [installer]
    name_template: "{{ .Binary }}_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files: [LICENSE, README.md, CHANGELOG.md]
  - <<: *archive
    id: plugin
    ids: [plugin]

checksum:
  name_template: checksums.txt

# The image, for running backups in a pod.
kos:
  - build: installer
    repositories: [ghcr.io/karmada-install/karmada-install]
    base_image: gcr.io/distroless/static:nonroot
    platforms: [linux/amd64, linux/arm64]
    bare: true
    tags: ["{{ .Tag }}", "{{ if not .Prerelease }}latest{{ end }}"]
    creation_time: "{{ .CommitTimestamp }}"
