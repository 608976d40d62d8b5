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
      - docs/glossary.md
      - docs/pitfalls.md
  - Use:
      - docs/dice.md
      - docs/carla.md
      - docs/guide.md
      - docs/answers.md
      - docs/lending.md
      - docs/advice.md
      - docs/tables.md
      - docs/models.md
      - docs/model-space.md
      - docs/delta-and-k.md
      - docs/backtest.md
      - docs/evidence.md
  - Understand:
      - docs/guarantee.md
      - docs/results.md
  - Extend:
      - docs/benchmarks.md
      - docs/own-benchmark.md
      - docs/optimizers.md
      - docs/architecture.md
      - CONTRIBUTING.md
  - Reference:
      - Index: docs/api.md
      - Core: reference/betarce_plugins.md
      - DiCE: reference/betarce_plugins.adapters.dice.md
      - CARLA: reference/betarce_plugins.adapters.carla.md
      - Toolkit: reference/betarce_plugins.adapters.toolkit.md
      - Datasets: reference/betarce_plugins.datasets.md
      - Optimizers: reference/betarce_plugins.optimizers.md
      - Plotting: reference/betarce_plugins.plotting.md
      - Benchmark: reference/betarce_plugins.benchmark.md
      - CHANGELOG.md
