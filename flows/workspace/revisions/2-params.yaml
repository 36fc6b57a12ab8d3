# Every setting that changes a result. `dvc repro` reruns what a change affects.

simulate:                      # snapshots of simulated roamers; {} for none
  demo: {users: 10000, seed: 0}

input:
  timezone: null               # of timestamps without an offset, and of "hour of day"; null: where the antennas lie
  columns: {}                  # user, time, cell, lat, lon, point, group -> a name, or a position from 1. A list joins
  cell_columns: {}             # the same for a cell table: cell, lat, lon, point, name, valid_from, valid_to
  cell_parts: null             # 2 to 4: match cells by the last so many of mcc, mnc, lac, ci; null: all that both have
  file_timezone: null          # of timestamps without an offset, if that is not `timezone`
  date_order: null             # day_first or month_first; needed only if the dates fit both
  clock_format: null           # hh, hhmm, hhmmss, hh.mm, decimal_hours or day_fraction; null tells from the column
  time_format: null            # a strptime format, for times that are not recognised
  group_codes: null            # iso, mcc or label; null tells from the column
  crs: null                    # of the events' coordinates, such as EPSG:32632, with easting as lon; null: WGS 84
  cell_crs: null               # the same for the cell tables

clean:
  max_speed_kmh: 400           # drop events that are faster than this there and back; null turns it off
  years: [1990, 2049]          # times outside these years are rejected
  max_rejected_share: 0.25     # a snapshot with more unusable rows stops the run
  max_unknown_cell_share: null # a stricter limit for unknown cells alone

visitors:
  max_stay_days: 14            # longer trips are residents'; null keeps them
  new_trip_after_days: 7       # a longer silence starts a new trip
  drop_stationary: true        # drop trips that never change location
  exclude_groups: []           # such as [IT] or [222], for domestic SIMs

discretize:
  step_minutes: 60             # must divide a day
  resolution_km: 2.0           # the least distance between two locations
  min_events: 30               # a location with fewer events is dropped
  min_users: 5                 # and so is one with fewer users

window: 6                      # gap-free steps before the answer of an example

split:
  by: party                    # keeps companions together; or user, or time to test on the latest steps
  validation: 0.1              # share for early stopping and promotion
  test: 0.2                    # share for the reported figures
  seed: 0                      # of the split by party or by user

training:
  days: null                   # learn from the latest so many days only; null: from all

retention:
  days: null                   # `mobility prune` and each retraining delete older records; null keeps them

translation:
  pairs: [[NL, KR], [NL, DE]]  # [from, to] groups; [] for none
  horizon: 6                   # steps after the shared start

statistics:
  absence_hours: 48            # a longer silence ends a stay
  min_stay_minutes: 60         # at a place, of a visitor who did not just pass through
  people_per_device: null      # such as {default: 4.0, DE: 3.6}; null counts devices
  zones: null                  # a file of polygons to count by; null counts by location
  zone_name: null              # the property that labels them

privacy:
  min_count: 16                # smaller counts of people are withheld

models:                        # a stage each; remove one to skip it. docs/models.md has all their settings
  stay: {}
  pmm: {}
  gmm: {}
  vgmm: {}
  revisit: {}
  # trees: {}                  # gradient-boosted trees: the networks' strongest rival, for about a minute more
  lstm:
    preset: null               # paper: 100 dimensions and 2 layers of 4000 units; needs a GPU
    embedding: 64              # dimensions of a location
    units: 96                  # of each layer
    layers: 2                  # stacked
    max_epochs: null           # null suits the amount of data
    seed: 0                    # of the weights and the batches
  journey:
    members: null              # networks that vote; null gives 3 on little data, and else 1
    units: 64                  # of the LSTM
    candidates: 32             # locations that it weighs for each question
    max_epochs: null           # null suits the amount of data
    seed: 0                    # of the weights and the batches
  # mine: {class: "my_models:Mine"}   # a model of your own, from my_models.py in this folder

pair_models:                   # fitted to each of translation.pairs
  marginal: {}
  cp: {}
  hs: {}
  mt: {}
  hmm: {}
  encdec:
    preset: null               # paper: 150 dimensions, 4000 units and greedy decoding; needs a GPU
    embedding: 64              # dimensions of a location
    units: 64                  # of the encoder and of the decoder
    decoding: best             # greedy, marginal, or the better of them on validation pairs
    max_epochs: null           # null suits the amount of data
    seed: 0                    # of the weights and the batches

studies: []                    # further fits for researchers: audit, backtest, withheld_starts

registry:
  prefix: ""                   # before the names in MLflow, for workspaces that share a server
