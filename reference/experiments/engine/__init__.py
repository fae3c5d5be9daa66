"""The engine, which turns the command's options and a figure's `Study` into files.

To follow one command from its arguments to a PNG, read these in turn:

1. `cli.main` parses the arguments into `options.Options`.
2. `tasks.prepare` makes a *task* for each figure, and refuses bad options. A task has a
   `plan.Plan`, which lists the figure's *jobs*: each trains a learner, or calls a function.
3. `pipeline.produce` does the rest. It shows the plan's `outline` to `folders`, which says where
   the figure goes. Then it runs the *searches* (`tuning`), whose *winners* are the best settings.
4. `runner.run` is the one loop that hands jobs to `workers`, and saves their states in the `store`.
   A job's file is named by its settings and code (`job_names`), so it is never done twice.
5. `record.write` keeps the results as the figure's data. From that file alone, `publishing.publish`
   calls the figure's `report`, and writes the image, the CSV file and the claims.

`--redraw` is the second half of step 5. `--extend` is `extension`, which takes the seeds that the
folder already has out of a plan. A *guest* is a class of the user's, from `--learner` or
`--stream`: `guests` adds it to a study, `guest_classes` imports it, and `guest_runs` runs it.
Its *host* is the method of ours whose settings it inherits.
"""
