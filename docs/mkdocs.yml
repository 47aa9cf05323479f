site_name: SlicerShoulder
# The whole checkout, so that the README is the front page and the models' cards are pages too.
docs_dir: ..
site_dir: ../../shoulderkit-manual
exclude_docs: |
  *
  !*/
  !*.md
  !/docs/images/*
  !/examples/*
  !/LICENSE
  !/CITATION.cff
  !/shoulderkit/pipelines/plan/catalogue.json
  !/css/**
  !/js/**
  !/img/**
  !/search/**
  .*/**
  /build/**
  /Testing/**
not_in_nav: |
  /Resources/**
  /docs/images/
  /shoulderkit/demo_case/
use_directory_urls: false
theme: { name: readthedocs, highlightjs: false }
validation: { omitted_files: warn, anchors: warn, unrecognized_links: warn }
nav:
  - README.md
  - docs/install.md
  - docs/analyze.md
  - Modules: [docs/segment.md, docs/stage.md, docs/muscles.md, docs/plan.md, docs/xray.md, docs/mri.md]
  - Studies: [docs/batch.md, docs/study.md, docs/review.md, docs/annotate.md, docs/training.md]
  - Files: [docs/inputs.md, docs/outputs.md]
  - Reference:
      - docs/reference/commands.md
      - docs/reference/python.md
      - docs/reference/measurements.md
      - docs/reference/flags.md
      - docs/reference/columns.md
      - docs/reference/methods.md
      - docs/reference/formats.md
  - Validation:
      - docs/validation/README.md
      - docs/validation/bones.md
      - docs/validation/joint.md
      - docs/validation/muscles.md
      - docs/validation/plan.md
      - docs/validation/xray.md
      - docs/validation/mri.md
      - docs/validation/outputs.md
      - docs/validation/labelling.md
      - docs/validation/speed.md
      - docs/validation/platforms.md
  - Models:
      - shoulderkit/models/bones/card.md
      - shoulderkit/models/stage/card.md
      - shoulderkit/models/deltoid/card.md
      - shoulderkit/models/xray/card.md
      - shoulderkit/models/mri/card.md
  - docs/contributing.md
  - CHANGELOG.md
