# The stage graph, for `dvc repro` and for the Prefect flow alike.
stages:
  code:
    desc: Fingerprint the code of each stage and model, so that a change reruns only what it affects
    cmd: mobility stage code
    always_changed: true
    meta: {revision: 2}  # of this file and params.yaml, for `mobility upgrade`
    outs:
      - data/code: {persist: true}

  simulate:
    foreach: ${simulate}
    do:
      desc: Write simulated records
      cmd: mobility stage simulate ${key}
      deps: [data/code/simulate]
      params: ["simulate.${key}"]
      outs: ["data/raw/${key}"]

  validate:
    desc: Store the new snapshots' events, account for each row, and gate the run
    cmd: mobility stage validate
    deps: [data/code/validate, data/raw, expectations.yaml]
    params: [input, clean, privacy]
    outs:
      - data/records/index.json: {cache: false, persist: true}  # stands for the store, which follows from the snapshots
      - reports/validation.json
      - reports/validation.html

  discretize:
    desc: Turn events into sequences of locations
    cmd: mobility stage discretize
    deps: [data/code/discretize, data/records/index.json]
    params: [input.timezone, visitors, discretize, window, split, training, privacy]
    outs: [data/locations.parquet, data/sequences, data/within_steps, data/dataset.json, reports/discretize.json,
           reports/sequences.html]

  statistics:
    desc: Count visitors, nights and same-day visits by day and by month
    cmd: mobility stage statistics
    deps: [data/code/statistics, data/records/index.json, data/locations.parquet]
    params: [statistics, visitors, discretize.resolution_km, privacy]
    outs: [reports/statistics]

  link:
    desc: Pair the windows of two groups that start at the same location and step
    cmd: mobility stage link
    deps: [data/code/link, data/locations.parquet, data/sequences, data/dataset.json]
    params: [translation]
    outs: [data/links]

  train:
    foreach: ${models}
    do:
      desc: Fit a model to the traces
      cmd: mobility stage train ${key}
      deps: ["data/code/train-${key}", data/locations.parquet, data/sequences, data/within_steps, data/dataset.json]
      params: ["models.${key}"]
      outs: ["data/models/${key}"]

  train_pairs:
    foreach: ${pair_models}
    do:
      desc: Fit a translation model to each pair of groups
      cmd: mobility stage train_pairs ${key}
      deps: ["data/code/train_pairs-${key}", data/locations.parquet, data/sequences, data/dataset.json, data/links]
      params: ["pair_models.${key}"]
      outs: ["data/models/${key}"]

  evaluate:
    desc: Compare all the models on the same test examples
    cmd: mobility stage evaluate
    deps: [data/code/evaluate, data/locations.parquet, data/sequences, data/within_steps, data/dataset.json, data/links,
           data/models]
    params: [models, pair_models, privacy]
    outs: [reports/next_location.json, reports/translation.json, reports/details/evaluation]

  study:
    foreach: ${studies}
    do:
      desc: An opt-in study, which fits models of its own and promotes none
      cmd: mobility stage study ${item}
      deps: ["data/code/study-${item}", data/locations.parquet, data/sequences, data/within_steps, data/dataset.json,
             data/links]
      params: [models, pair_models, privacy]
      outs: ["reports/details/${item}.json"]

  register:
    desc: Log every model to MLflow, register those that can serve, and decide on promotion
    cmd: mobility stage register
    always_changed: true  # the registry lives outside DVC. With nothing new, this ends at once
    deps: [data/code/register, data/models, reports/next_location.json, reports/translation.json]
    outs:
      - reports/registry.json: {persist: true}
      - reports/scorer.json

  score:
    foreach: ${simulate}
    do:
      desc: Score simulated records with the champion
      cmd: mobility stage score ${key}
      deps: [data/code/score, "data/raw/${key}", data/records/index.json, reports/scorer.json]
      params: [input, visitors.exclude_groups]
      outs: ["data/scores/${key}.csv"]

  report:
    desc: Write the report, and attach it to the MLflow runs
    cmd: mobility stage report
    deps: [data/code/report, data/locations.parquet, data/sequences, data/dataset.json, data/models, reports/details,
           reports/validation.json, reports/next_location.json, reports/translation.json, reports/registry.json]
    params: [translation, privacy, studies]
    outs:
      - reports/index.html: {persist: true}  # so DVC's run cache never stands in for the stage, which also attaches it
      - reports/tables
      - reports/figures
    metrics: [reports/metrics]

plots:
  - Next location:
      template: bar_horizontal
      x: accuracy_all_steps
      y: {reports/tables/next-location.csv: model}
  - Next location after a whole window:
      template: bar_horizontal
      x: accuracy
      y: {reports/tables/next-location-whole-windows.csv: model}
  - reports/figures
