"""People's trials, from the files of a study to answers and times that can be scored.

`reading` turns files into `Trials`. Once each trial has its stimulus's id, `responses` or `times` screens it.
"""
