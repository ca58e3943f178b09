site_name: hedgerow
site_description: From a table to a tested, explained, deployable model
site_dir: build/manual
use_directory_urls: false  # so that the pages open from a folder, with no server
strict: true

theme:
  name: material
  font: false  # the theme would fetch its fonts from another host
  icon:
    logo: material/forest
  palette:
    primary: teal
    accent: teal
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
extra_css:
  - manual.css

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true
      toc_depth: 3
  - pymdownx.highlight
  - pymdownx.superfences
  - pymdownx.snippets:
      base_path: !relative $config_dir
      check_paths: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            filters:
              - "!^_"
              - "!^(.*pipeline|unpack|grids|charts|bounds|record|reference|typical|errors|target_column)$"
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

watch: [examples, src]

nav:
  - Install: index.md
  - A first model: first-model.md
  - Worked cases:
      - Credit decisions: cases/credit.md
      - Demand for bikes: cases/demand.md
      - Handwritten digits: cases/digits.md
  - Tasks:
      - Read a table: reading.md
      - Train: training.md
      - Predict, evaluate and explain: scoring.md
      - Serve: serving.md
      - Export to SQL or ONNX: exporting.md
      - Watch for drift: drift.md
      - Forecast: forecasting.md
      - Classify or generate pictures: images.md
      - Find clusters: clustering.md
      - Find outliers: outliers.md
      - Reduce dimensions: reducing.md
      - Mine association rules: associating.md
      - Plan a policy: planning.md
      - Work on a Dask cluster: cluster.md
  - Estimators:
      - Trees and forests: estimators.md
      - Boosting: boosting.md
      - Readable models: readable-models.md
  - Moving from:
      - scikit-learn: from-scikit-learn.md
      - LightGBM: from-lightgbm.md
      - Weka: from-weka.md
  - Reference:
      - The command: command.md
      - The API: api.md
      - The model file: model-file.md
      - Limits: limits.md
      - Benchmarks: benchmarks.md
  - Contributing:
      - Architecture: architecture.md
      - The engine: engine.md
