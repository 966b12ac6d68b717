# Only what differs from the defaults stands in these files. The defaults are the `fast` recipe, and are
# written beside the code that uses them. `zoo train ... dry_run=true` prints every setting of a run.
defaults:
  - _self_
  - model: curl
  - env: dmc_cheetah  # the names are in zoo/names.py
  - benchmark: null   # a sweep over a suite; before the recipe, whose `debug` has its own steps
  - recipe: fast
  - launcher: null    # where a sweep runs; by default here, one run after another
  - logger: null      # one more Lightning logger, beside metrics.csv and TensorBoard
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
steps: 100000         # simulator steps on DMControl, decisions elsewhere
objectives: []        # added to the model's own
run_dir: null         # by default under runs/, named by the settings

# The run folder is ours, so Hydra writes nothing.
hydra:
  run: {dir: .}
  sweep: {dir: runs, subdir: ""}
  sweeper: {_target_: hydra_plugins.zoo_sweeper.Sweeper}
  output_subdir: null
  job: {chdir: false}
  help:
    template: |
      zoo train model=curl env=dmc_cheetah [recipe=fast|paper|debug] [seed=0] [steps=100000] [key=value ...]

      Trains an agent and scores it. The same command goes on from an interrupted run.

        run_dir=out/mine      where the run goes; by default under runs/, named by its settings
        objectives=[a,b]      self-supervised losses to add to the model's own
        sac.lr=3e-4           any setting; dry_run=true prints them all and trains nothing
        init_from=AGENT       start from a saved agent; init_part=encoder takes its encoder alone
        -m seed=0,1,2         a sweep. Run it again, and it does only what is missing
        benchmark=atari100k   a sweep over a suite; also dmc100k and dmc500k
        launcher=local        a sweep's runs side by side; also slurm and ray

      `zoo list` names the models, environments and objectives.
