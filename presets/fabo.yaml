# Sun et al. 2017 on FABO's two cameras. recordings.csv has the columns `face` and `body`, and
# annotations.csv the tiers `face_phase` and `body_phase`, labelled neutral, onset, apex and offset.
streams:
  face: {kind: face, descriptors: [phases]}
  body: {kind: body, descriptors: [phases]}
face:
  size: 200
tasks:
  face_phase: {kind: segment, streams: [face], models: [blstm], background: neutral}
  body_phase: {kind: segment, streams: [body], models: [blstm], background: neutral}
models:
  # Every frame of a 31-frame window at 15 frames a second.
  blstm: {window: 2.0, steps: 31}
