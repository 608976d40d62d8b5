# Build it with scripts/docs, which gathers the pages in build/pages.
site_name: betarce_plugins
docs_dir: build/pages
site_dir: site
use_directory_urls: false  # so that site/index.html opens from disk
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_section_style: list
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start:
      - Overview: README.md
      - Tutorial: docs/tutorial.md
      - docs/which-call.md
  - How to:
      - docs/dice.md
      - docs/carla.md
      - docs/answers.md
      - docs/advice.md
      - docs/lending.md
      - docs/tables.md
      - docs/models.md
      - docs/model-space.md
      - docs/backtest.md
      - docs/own-benchmark.md
  - Why it is true:
      - docs/guarantee.md
      - docs/pitfalls.md
      - docs/results.md
  - Reference:
      - docs/reference.md
      - docs/benchmarks.md
      - docs/optimizers.md
      - docs/api.md
      - Core: reference/betarce_plugins.md
      - DiCE: reference/betarce_plugins.adapters.dice.md
      - CARLA: reference/betarce_plugins.adapters.carla.md
      - Toolkit: reference/betarce_plugins.adapters.toolkit.md
      - Datasets: reference/betarce_plugins.datasets.md
      - Optimizers: reference/betarce_plugins.optimizers.md
      - Plotting: reference/betarce_plugins.plotting.md
      - Benchmark: reference/betarce_plugins.benchmark.md
      - docs/architecture.md
      - CONTRIBUTING.md
      - CHANGELOG.md
