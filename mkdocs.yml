site_name: hmmx
site_description: "Hidden Markov models: exact, fast, and able to show their working."
theme:
  name: readthedocs
  highlightjs: false
validation:
  omitted_files: warn
  anchors: warn
exclude_docs: "*.py"
nav:
  - index.md
  - Tutorial: tutorial.md
  - Recipes:
      - Market regimes: recipes/market-regimes.md
      - Animal movement: recipes/animal-tracks.md
      - Disease progression: recipes/disease-progression.md
      - CpG islands and copy number: recipes/genome.md
      - Classifying sequences: recipes/classification.md
      - Forced alignment: recipes/forced-alignment.md
      - Anomaly detection: recipes/anomaly-detection.md
      - On the command line: recipes/command-line.md
  - The basics:
      - models.md
      - families.md
      - inference.md
      - fitting.md
      - uncertainty.md
      - plots.md
      - explain.md
  - Richer models:
      - covariates.md
      - regression.md
      - continuous-time.md
      - durations.md
  - Other uses:
      - functional.md
      - autodiff.md
      - cluster.md
      - tagger.md
  - Coming from elsewhere:
      - hmmlearn: hmmlearn.md
      - R and statsmodels: other-packages.md
  - Reference:
      - api.md
      - commands.md
      - files.md
      - model-format.md
      - combinations.md
      - limits.md
  - Inside:
      - search.md
      - numerics.md
      - performance.md
      - architecture.md
