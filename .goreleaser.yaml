# 'make dist' and 'make release' run goreleaser with this file. All files get one fixed time, so that a build can be repeated.
# The time of the commit would not do, because goreleaser does not read it in a clone that has no remote.
version: 2
project_name: gleaner
snapshot:
  version_template: "{{ .Env.VERSION }}"
builds:
  - &build
    id: linux
    main: ./cmd/gleaner
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "946684800"
    goos: [linux]
    goarch: [amd64, arm64]
  - <<: *build
    id: desktop
    goos: [darwin, windows]
    skip: '{{ isEnvSet "ONLY_LINUX" }}'
archives:
  - name_template: gleaner-{{ .Version }}-{{ .Os }}-{{ .Arch }}
    wrap_in_directory: true
    format_overrides:
      - {goos: windows, formats: [zip]}
    builds_info: {owner: root, group: root, mode: 0755, mtime: "2000-01-01T00:00:00Z"}
    files:
      - {src: README.md, info: &text {owner: root, group: root, mode: 0644, mtime: "2000-01-01T00:00:00Z"}}
      - {src: CHANGELOG.md, info: *text}
      - {src: docs, info: *text}
      - src: tools/release/kubectl_complete-gleaner
        strip_parent: true
        info: {owner: root, group: root, mode: 0755, mtime: "2000-01-01T00:00:00Z"}
sboms:
  - artifacts: binary
    documents: ["gleaner-{{ .Version }}-{{ .Os }}-{{ .Arch }}.cdx.json"]
    cmd: cyclonedx-gomod
    args: [bin, -json, -std, -noserial, -notimestamp, -version, "v{{ .Env.CHART_VERSION }}", -output, $document, $artifact]
checksum:
  name_template: checksums.txt
changelog:
  disable: true
