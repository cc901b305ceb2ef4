site_name: hmmx
site_description: "Hidden Markov models: exact, fast, and able to show their working."
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Tutorial: tutorial.md
  - recipes.md
  - Guides:
      - explain.md
      - models.md
      - inference.md
      - functional.md
      - autodiff.md
      - fitting.md
      - uncertainty.md
      - search.md
      - families.md
      - continuous-time.md
      - covariates.md
      - regression.md
      - plots.md
      - tagger.md
      - hmmlearn.md
      - cluster.md
  - Reference:
      - api.md
      - commands.md
      - files.md
      - model-format.md
      - limits.md
  - Inside:
      - numerics.md
      - performance.md
      - architecture.md
