# Include this file, set SOURCE_OF_BROLGA to the repository's git URL, and give a test job `extends: .with-brolga`.
# The test job's image must be based on Debian 12 or later.
build-brolga:
  stage: .pre
  image: rust:1.95-bookworm
  variables:
    REVISION_OF_BROLGA: main
  cache:
    key: brolga
    paths: [.brolga-target]
  script:
    - git clone --depth 1 --branch "$REVISION_OF_BROLGA" "$SOURCE_OF_BROLGA" /tmp/brolga
    - make -C /tmp/brolga deb CARGO_TARGET_DIR="$PWD/.brolga-target" PACKAGES="$PWD/.brolga"
  artifacts:
    paths: [.brolga]

.with-brolga:
  before_script:
    - apt-get update -qq && apt-get install -qq -y ./.brolga/brolga_*.deb
    - brolga doctor
