"""What a column's name says about its content."""

import re
from functools import lru_cache

from polycue.media.names import split_words


def _build_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


TIME_WORDS = _build_set(
    "time times timestamp timestamps datetime date elapsed clock epoch unix utc gmt uptime stamp "
    "ts millis micros nanos tick ticks timetick secs nsecs zeit zeitstempel temps tiempo tijd"
)
INTERVAL_WORDS = _build_set("delta dt diff interval")
CALENDAR_WORDS = ("year", "month", "day", "hour", "minute", "second")
BOUNDARY_WORDS = _build_set("start begin onset end stop offset")
COUNTER_WORDS = _build_set(
    "frame frames framenumber framenum frameno index idx counter seq nseq seqno sequence sample "
    "samples packet package row rownames line record no nr num number unnamed"
)
"""As a name's last word: a counter, if it counts up."""
LABEL_WORDS = _build_set("label labels class classes category annotation groundtruth gt")
"""Anywhere in a name: a class, if the column holds integers."""
PERSON_WORDS = _build_set(
    "subject subj sub participant pid person user userid player speaker individual animal patient"
)
TRACKER_WORDS = _build_set("id track tracking tracker face body skeleton instance identity")
SENSOR_WORDS = _build_set(
    "sensor channel stream signal variable metric measure parameter device joint keypoint "
    "landmark bodypart axis eye"
)
EVENT_WORDS = _build_set(
    "marker markers mark event events trigger tag tags note notes comment comments message "
    "messages remark remarks stimulus stim elements"
)
ID_WORDS = (
    PERSON_WORDS
    | EVENT_WORDS
    | _build_set(
        "id uuid serial trial session block run take repetition rep recording experiment condition "
        "cond group type code split fold name gender sex"
    )
)
"""As a name's last word: an identifier or a code, if the column holds integers."""
EVENT_QUALIFIERS = _build_set("value values int channel")
"""After one of `EVENT_WORDS`: still an event code, as in `MarkerValueInt`."""
STATE_WORDS = _build_set(
    "activity act action gesture posture behavior behaviour emotion exercise phase stage state "
    "target task true truth outcome diagnosis klasse classe clase"
)
"""As a name's last word: a class, if the column holds integers that rarely change."""
ATTRIBUTE_WORDS = _build_set("age height weight bmi version fs fps samplingrate samplerate")
"""As a whole name: metadata, if the column is constant."""
SETUP_WORDS = _build_set("calibration validation resolution duration latency firmware media")
"""Anywhere in a name: metadata, if the column is constant."""
FAST_WORDS = _build_set(
    "acc accel accelerometer acceleration gyr gyro gyroscope gaze por pupil emg ecg ekg eeg exg "
    "ppg bvp ax ay az gx gy gz accx accy accz accelx accely accelz gyrox gyroy gyroz"
)
"""Quantities that are sampled many times a second."""
SLOW_WORDS = _build_set(
    "hr bpm heart heartrate pulse rr ibi hrv spo temp temperature humidity lat latitude lon lng "
    "longitude altitude speed cadence steps battery rating valence arousal"
)
"""Quantities that are not sampled a thousand times a second."""
MEASUREMENT_WORDS = (
    FAST_WORDS
    | SLOW_WORDS
    | _build_set(
        "value values val signal data ch chan channel sensor feature mag magnetometer pos position "
        "angle distance dist force pressure load volt voltage level amplitude eda gsr resp energy "
        "calories beat beats head hand wrist elbow shoulder hip knee ankle foot finger thumb eye "
        "face left right pitch roll yaw tilt rotation heading height width depth length size area "
        "velocity vel displacement odometer total cumulative volume flow weight mass torque strain "
        "current power charge adc raw analog input output intensity light lux loudness frequency "
        "index middle score feat ramp slope trend drift wave sine noise"
    )
)
_UNIT = re.compile(
    r"(?:[kmuµμn]?(?:s|sec|V|S|g|m|N|Nm|T|Hz|Pa|W|A|Ohms?|Volts?)|cm|deg|degrees?|rad|°[CF]?|%|px"
    r"|bpm|mmHg|hPa|lux|dB|min|seconds?|[a-z]+seconds?|a\.?u\.?|no_units|ticks|units?|local_flux)"
    r"(?:[ /*]+(?:s|sec)(?:\^?-?\d|²)?)*|[(\[].*[)\]]",
    re.I,
)


@lru_cache(maxsize=2**14)
def get_name_words(name: str) -> tuple[str, ...]:
    """Return the words of `name` without digits or a bracketed unit: `acc` for `Acc1 (g)`."""
    return tuple(split_words(re.sub(r"[(\[].*?[)\]]|\d", " ", name)))


def has_time_word(name: str) -> bool:
    """Return whether `name` mentions time, as `host_time` and `reaction time` both do."""
    return any(
        word in TIME_WORDS or word.endswith("time") or "timestamp" in word
        for word in get_name_words(name)
    )


def is_measurement_name(name: str) -> bool:
    """Return whether `name` is that of a quantity or an axis, or states a unit."""
    words = get_name_words(name)
    if "(" in name or "[" in name or (words[:1] == ("step",) and len(words) > 1):
        return True
    return any(
        word in MEASUREMENT_WORDS or (len(word) == 1 and word not in "ijkn") for word in words
    )


def is_unit(text: str) -> bool:
    """Return whether `text` is a unit, such as `uS`, `m/s^2` or `[px]`."""
    return len(text) < 30 and bool(_UNIT.fullmatch(text))
