# The butterfly teaching study of Mac Aodha et al. (CVPR 2018), one row per answer.
learner: learner
order: trial
item: image
concept: shown
options: options
answer: picked
split: split
extra: [phase]
