# This study's parameters, in the order of the pipeline's stages. After a change, `snakemake`
# or `dvc repro` redoes only what follows from it. `polycue params` lists every key.

seed: 0                         # Seeds every model. The splits do not depend on it.
device: cpu                     # Where networks train, and encoders run. Results on a GPU differ slightly from the CPU's.

# Where the recordings are.
dataset:
  recipe: demo                  # A public data set's recipe, `demo`, or null for a directory with recordings.csv.
  demo:
    subjects: 8                 # The number of synthetic people. The last quarter, and at least one, are the test data.
    takes: 3                    # The number of recordings of each person in each of the four classes.
    seconds: 2.5                # The mean duration of a recording.
    seed: 0                     # The random seed of the people and their recordings.

# What was recorded.
streams:
  face:
    kind: face
  audio:
    kind: audio
  body:
    kind: body
  depth:
    kind: depth
  head:
    kind: tracker
  wrist:
    kind: tracker

# How faces are detected, tracked and cropped.
face:
  detector: cascade             # `yunet` is more accurate; `cascade` comes with OpenCV and needs no download.
  model: null                   # The path of YuNet's ONNX file. By default, a fixed version is downloaded once.
  size: 200                     # The width and height of the aligned face, in pixels.
  key_interval: 1.0             # Seconds between key frames, on which the detector checks the tracked face.

# What is computed from each kind of stream.
features:
  face:
    descriptors: [hog, lip_pixels, lip_hog, head]  # Of the aligned crop: pixels, hog, edges, lip_pixels, lip_hog, lip_flow, head, phases and pyramids. From the face networks: expression, head_pose, gaze and landmarks.
    hog_cell: 8                 # The side of a cell of the gradient histograms, in pixels.
    motion_threshold: 12        # Grey levels by which a pixel must change to count as moving.
    motion_history: 0.4         # Seconds for which the motion history image keeps a movement.
    pixel_size: 24              # The side to which the face is resized for `pixels`.
    hog_size: 64                # The side to which the face is resized for `hog` and `edges`, and the mouth's width for `lip_flow`. `lip_hog` uses half of it.
    lip_size: 16                # The width to which the mouth is resized for `lip_pixels`.
  audio:
    descriptors: [mfcc, prosody]  # Any of mfcc, log_mel, spectrogram, prosody, pitch, intensity, voice_quality, formants, spectral_balance and speech.
    n_mfcc: 20                  # Cepstral coefficients a frame, each with its first and second delta.
    n_mels: 40                  # Mel bands of log_mel. MFCCs use as many, or n_mfcc if that is more.
    max_frequency: 8000.0       # The highest frequency described, in Hz. It is lowered to what all the files hold.
    normalize_level: null       # Scale each recording to one loudness; by default, if clips of mixed rates are labelled.
    spectrogram_frames: 3       # Successive spectra in one spectrogram window.
    snr: null                   # Add white noise this many dB below each recording's mean power; by default none.
    min_pitch: 75.0             # The lowest pitch that is found, in Hz; about 40 for creaky voices. `prosody` ignores it.
    max_pitch: 600.0            # The highest pitch that is found, in Hz; about 1000 for infants. `prosody` ignores it.
    max_formant: 5500.0         # The Hz below which five formants lie: 5000 for men, 5500 for women, 8000 for children.
    min_pause: 0.25             # The shortest silence, in seconds, that counts as a pause.
    max_pause: 1.0              # A silence of more seconds than this ends a turn, even if the same person goes on.
    split_channels: true        # For `extract`: measure a file's channels as people, if each has a voice of its own.
  body:
    descriptors: [pixels, hog]  # Of the pose: measures, or any of a skeleton's. Of the image: pixels, hog, edges, flow and phases.
    hog_cell: 8                 # The side of a cell of the gradient histograms, in pixels.
    motion_threshold: 12        # Grey levels by which a pixel must change to count as moving.
    motion_history: 0.4         # Seconds for which the motion history image keeps a movement.
    width: 96                   # The width to which images are resized.
    height: 72                  # The height to which images are resized.
    pixel_step: 6               # The factor by which the image is reduced further for `pixels`.
    min_confidence: 0.0         # A joint up to this confidence is missing; at 0, only one outside the frame is.
  depth:
    descriptors: [dmm, hog]     # Any of dmm (depth motion maps with HOG), and those of `crop`, on the depth image.
    hog_cell: 8                 # The side of a cell of the gradient histograms, in pixels.
    motion_threshold: 12        # Grey levels by which a pixel must change to count as moving.
    motion_history: 0.4         # Seconds for which the motion history image keeps a movement.
    width: 48                   # The width to which images are resized.
    height: 48                  # The height to which images are resized.
    pixel_step: 3               # The factor by which the image is reduced further for `pixels`.
    dmm_window: 1.0             # Seconds of movement that a frame's depth motion maps sum.
    face_range: 100.0           # The depth kept in front of and behind the middle of a face, in the sensor's unit (mm).
  tracker:
    descriptors: [position, rotation, other]  # Any of position, rotation (quaternions or matrices) and other (the remaining columns).
    legacy_rows: false          # For models of polycue 0.1: a row in which one tracker is lost is missing as a whole.

# How the data is divided. A subject or group is used for training or for testing, not both.
splits:
  protocol: column              # kfold and leave_one_out divide the groups; column follows the data's split column; time trains on the start of each recording and tests on the rest.
  validation_share: 0.2         # The fraction of the training data that is held out to weight and rank the models.

# Standardisation and PCA whitening, fitted on each fold's training data.
reduce:
  components: 16                # A descriptor with more columns is reduced to this many by PCA; others are standardised.
  per_subject: false            # Standardise within each subject. This uses a test subject's unlabelled recordings.

# What is asked, and of which models.
tasks:
  expression:
    kind: classify
    models: [auto, tcn, elastic, mmdcrbm, mvle, svm]
    streams: [face, audio, depth]
    target: label
  phase:
    kind: segment
    models: [auto, tcn, blstm]
    streams: [face, body]
    tier: phase
  motion:
    kind: forecast
    models: [auto, persistence, single, buffered, context]
    streams: [head, wrist]

# Each model's settings.
models:
  tcn:
    channels: 64                # The number of units in each layer of a network.
    epochs: null                # Passes over the training data; by default 50 for `segment`, otherwise 40. A pass is at least six batches, even in a small study.
    max_updates: 3000           # The most batches to train on, which limits the training time of a large study. For `segment`, it is divided by the frames in one step, which are several if all labels last long.
    learning_rate: 0.006        # The peak learning rate.
    augmentation: 1.0           # How strongly training examples are randomly varied in timing and values; 0 for not at all.
    context: 2.0                # For `segment`: the network sees at least this many seconds before and after each frame.
    fusion_epochs: null         # Passes over the training data for the fusion; by default half of `epochs`.
    fusion_stream_dropout: 0.3  # The probability that a whole stream is hidden from the fusion during training.
  elastic:
    steps: 32                   # The number of time steps that each clip is resampled to before clips are compared.
    max_clips: 1500             # The number of training clips to keep; larger data is sampled evenly. Training time grows with the square of this number.
  mmdcrbm:
    objective: hybrid           # How the model is trained: `hybrid` minimises the exact label loss, and `paper` uses only contrastive divergence.
    hidden: 256                 # Hidden units of each stream: one number, or a map from stream to number.
    history: 2                  # Past frames that each stream is conditioned on: one number, or a map from stream to number.
    epochs: 60                  # Passes over the training data for each stream.
    learning_rate: 0.015        # The peak learning rate of the hybrid objective.
    contrastive_rate: 0.04      # The peak learning rate of the paper's objective.
    weight_decay: 0.1           # Decoupled weight decay of the hybrid objective.
    generative_weight: 0.001    # The weight of contrastive divergence in the hybrid objective.
    window: 0.5                 # For `segment`: the length in seconds of the window over which frame scores are averaged.
    spacing: 0.1                # For `segment`: seconds between the past frames. The spacing is at least one frame.
    fusion_hidden: 128          # Hidden units of the fusion layer.
    fusion_history: 1           # Past frames of the streams' hidden units that the fusion layer is conditioned on.
    fusion_effort: 0.4          # Passes over the training data for the fusion layer, as a multiple of `epochs`.
  mvle:
    method: mvle                # The method that finds the common space: mvle, or one of the baselines cca_lda, pls, mvda and raw (no common space).
    dimensions: null            # The maximum dimension of the common space; by default twice the number of classes.
    neighbours: null            # K, the number of neighbours of each sample; by default a quarter of the median class size, limited to between 3 and 15.
    hidden: null                # Hidden units of the network that maps a view into the common space; by default 3,000, decreasing to 800 for large data sets.
    classifier_hidden: 500      # Hidden units of the classifier.
    parts: 4                    # The number of equal time intervals of a clip whose means are included in its vector.
  svm:
    c: 10.0                     # The cost of a training error. Lower values give a smoother model.
  blstm:
    fusion_features: both       # The classifier's input: the states of one LSTM layer or of both, or (`low`) the window of descriptor values itself.
    fusion_classifier: svm      # The type of classifier.
    fusion_c: 0.1               # For `softmax` and `svm`: the cost of a training error. Lower values give a smoother model.
    fusion_level: feature       # `feature` fits one classifier on the features of all networks. `decision` fits one for each network and averages their scores.
    fusion_descriptors: null    # The descriptors whose networks the classifier uses; by default all.
    window: 1.2                 # The length in seconds of the window that is centred on each frame.
    steps: 15                   # The most frames read from a window. A longer window is sampled at even intervals.
    relative: null              # For `segment`: normalise features by each recording's own median and standard deviation. By default this is done only for brief actions that no posture defines, if recordings differ.
    networks: per_descriptor    # `per_descriptor` trains a network for each descriptor. `joint` trains one network on all descriptors of a stream.
    hidden: 32                  # Units in each direction of each of the two layers.
    epochs: 3.0                 # The number of training windows drawn per labelled frame.
    max_updates: 600            # The most batches to train a network on, however much data there is. It and `classifier_frames` are divided by the frames in one step, as `models.tcn.max_updates` is.
    learning_rate: 0.01         # The peak learning rate.
    augmentation: 1.0           # How strongly training windows are randomly varied in timing and values; 0 for not at all.
    classifier_frames: 6000     # The number of frames that the classifier is fitted on. Larger data is sampled evenly.
  persistence: {}
  single:
    hidden: 32                  # Hidden units.
    relative: true              # Whether the network predicts changes from velocities. If false, it predicts values from values, as in the paper.
    epochs: 20                  # Passes over the training samples, or over 16,384 of them if there are more.
    rate: 0.01                  # The peak learning rate.
  buffered:
    hidden: 32                  # Hidden units.
    relative: true              # Whether the network predicts changes from velocities. If false, it predicts values from values, as in the paper.
    epochs: 20                  # Passes over the training samples, or over 16,384 of them if there are more.
    rate: 0.01                  # The peak learning rate.
    steps: 10                   # Samples in the window, including the current one.
  context:
    hidden: 32                  # Hidden units.
    relative: true              # Whether the network predicts changes from velocities. If false, it predicts values from values, as in the paper.
    epochs: 20                  # Passes over the training samples, or over 16,384 of them if there are more.
    rate: 0.01                  # The peak learning rate.
    context: 48                 # Context units.
  residual:
    networks: 2                 # Networks whose forecasts are averaged.
    hidden: 48                  # Units in each of a network's two hidden layers.
    updates: 700                # Training batches, each of 512 values.
    rate: 0.008                 # The peak learning rate.
    mixing: 1.5                 # How much of another feature's motion is mixed into each training example.
  linear_ar:
    steps: 10                   # Samples that the regression uses, including the current one.
    penalty: 0.0001             # The ridge penalty for each training sample.
    level: null                 # Whether each feature's distance from its mean so far is also an input, which helps if motion returns to rest and harms if it drifts. By default cross-validation decides.
  auto:
    caution: 1.0                # How much evidence from held-out training subjects it takes to move the models' weights from their starting values. Higher values move them less.

# What is made once the models are scored.
evaluate:
  final_model: true             # Also train on all the data, and save results/model.npz for `polycue predict`.
  audio_snr: null               # Score held-out audio with white noise added at this many dB; training stays clean.

# What results/report.html shows.
report:
  faces: false                  # Show participants' aligned faces. The page then holds their images.
