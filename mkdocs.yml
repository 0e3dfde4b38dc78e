# The manual: `make docs`. Its pages load nothing from other hosts.
site_name: readoutbench
site_description: What a minimal readout gets from a model's features, and how human-like that is.
site_dir: site/manual
use_directory_urls: false
strict: true

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  palette:
    primary: white
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
extra_css:
  - manual.css

markdown_extensions:
  - pymdownx.highlight:
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3

hooks:
  - scripts/manual/source_links.py

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [scripts/manual/field_comments.py]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_source: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_signature_annotations: true
            filters: ["!^_"]

nav:
  - Start:
      - The idea: index.md
      - Getting started: getting-started.md
      - One command, two numbers: suite.md
      - Glossary: glossary.md
  - Tutorials:
      - Score a model: tutorial-score-a-model.md
      - Does it use motion?: tutorial-motion.md
      - Run your own study: tutorial-study.md
  - Tasks:
      - How tasks are measured: tasks.md
      - Frames and motion: motion.md
      - Contact: contact.md
      - Red or green: red-green.md
      - Stability: stability.md
      - Mental rotation: sameness.md
      - The papers' figures: papers.md
  - Data:
      - Datasets: datasets.md
      - Generated contact clips: simulated.md
      - Physion: physion.md
      - Your own question: your-question.md
      - Your own files: your-files.md
      - Collecting people's answers: experiment.md
  - Results:
      - Comparing models: leaderboard.md
      - From checkpoints to a paper: from-checkpoints-to-a-paper.md
      - Sweeps and clusters: clusters.md
  - Add your own:
      - A model: adding-a-model.md
      - A readout: adding-a-readout.md
      - A dataset: adding-a-dataset.md
      - A task: adding-a-task.md
  - Reference:
      - Python API: api.md
      - Models that learn here: learned-models.md
      - Protocols: protocols.md
      - File formats: file-formats.md
      - Speed: speed.md
      - Architecture: architecture.md
