"""The default method: tubelets, a student taught by them, and tubelets again over what both saw."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from jaxdet.adapt.assembly import assemble, recalibrated
from jaxdet.adapt.camera import survey
from jaxdet.adapt.confidence import confident
from jaxdet.adapt.crops import Footage
from jaxdet.adapt.evidence import weigh
from jaxdet.adapt.examples import FEWEST_CONFIDENT
from jaxdet.adapt.fusion import WEIGHTS, Weights, probability
from jaxdet.adapt.outcome import Adaptation, Log, Stage
from jaxdet.adapt.settings import AdaptSettings
from jaxdet.adapt.sightings import belief_by_rank, from_detector, from_student, joined, with_looks
from jaxdet.adapt.student.detector import Student
from jaxdet.adapt.student.guard import agreement, calibration, held_out, trust_from
from jaxdet.adapt.student.teaching import teach
from jaxdet.adapt.timeline import Timeline, examined_frames, is_continuous, plausible_rate
from jaxdet.boxes import Detections, area

_SURE, _DOUBTFUL = 0.6, 0.15


class Findings(NamedTuple):
    """All that is read from the video. The rest of the method is arithmetic on it."""

    boxes: Detections
    frame_size: tuple[int, int]
    timeline: Timeline
    seen: Detections
    stages: list[Stage]
    student: Student | None = None
    proposals: Detections | None = None
    trust: dict[int, float] = {}
    """The student's say in each class, where it has any."""

    @property
    def learned(self) -> bool:
        """Whether links or a student add anything to the detector's own opinion."""
        return self.timeline.linked or bool(self.trust)


def adapt(
    footage: Footage,
    boxes: Detections,
    settings: AdaptSettings = AdaptSettings(),
    examined: Int[np.ndarray, " frames"] | None = None,
    seed: int = 0,
    log: Log = lambda row: None,
) -> Adaptation:
    """Add, move and rescore a detector's boxes. `examined` are the frames that it looked at, by default all."""
    if not (area(boxes.xyxy) > 0).any():
        return Adaptation(boxes, [Stage("adaptation", False, "there are no boxes to learn from")])
    findings = observe(footage, boxes, np.arange(footage.frame_count) if examined is None else examined, settings)
    if settings.student:
        findings = consult_student(footage, findings, settings.student_steps, np.random.default_rng(seed), log)
    answer, student = conclude(findings), findings.student
    if student is not None and findings.proposals is not None:
        student = replace(student, calibration=calibration(findings.proposals, answer))
    merged = f"{len(boxes) - len(findings.seen):,} near-duplicates were merged, and scores are now probabilities"
    reason = merged if findings.learned else "the boxes keep their order, with probabilities as scores"
    fusion = Stage("fusion", findings.learned, reason)
    return Adaptation(answer, [*findings.stages, fusion], student=student)


def observe(
    footage: Footage, boxes: Detections, examined: Int[np.ndarray, " frames"], settings: AdaptSettings = AdaptSettings()
) -> Findings:
    """Follow the camera, and decide whether boxes can be linked."""
    frames, sure = examined_frames(boxes, examined), boxes[confident(boxes)]
    stride = float(np.median(np.diff(frames))) if len(frames) > 1 else 1.0
    timeline = Timeline(frames, survey(footage, frames), footage.fps / stride)
    if not settings.tubelets:
        timeline, stage = timeline.unlinked(), Stage("tubelets", False, "switched off")
    elif not is_continuous(sure, timeline):
        timeline, stage = timeline.unlinked(), Stage("tubelets", False, "the frames do not follow on from each other")
    else:
        timeline = timeline._replace(rate=plausible_rate(sure, timeline))
        cuts, skipping = timeline.camera.shot[-1], f" in every {stride:g} frames" * (stride > 1)
        stage = Stage("tubelets", True, f"linked, filled and smoothed boxes{skipping}, with {cuts} cuts in the video")
    seen = with_looks(from_detector(boxes), footage)
    return Findings(boxes, footage.size, timeline, seen, [stage])


def consult_student(footage: Footage, findings: Findings, steps: int, rng: np.random.Generator, log: Log) -> Findings:
    """Teach a student from the tubelets, run it, and trust it as far as it agrees with them on frames it never saw."""
    lessons = score_tubelets(findings)
    lessons = lessons[lessons.score >= _DOUBTFUL]
    unseen = held_out(np.unique(lessons.frame))
    tested = np.isin(lessons.frame, unseen)
    sure, class_ids = np.zeros(len(lessons), bool), []
    for class_id in np.unique(lessons.class_id).tolist():
        believed = (lessons.class_id == class_id) & (lessons.score >= _SURE)
        # What never moves may be a fixture of the scene, so it teaches only a class that has nothing else.
        for taught in (believed & ~lessons.extra["still"], believed):
            if (taught & ~tested).sum() >= FEWEST_CONFIDENT:
                sure |= taught
                class_ids.append(class_id)
                break
    if not class_ids:
        reason = f"too few confident boxes to learn from: a class needs {FEWEST_CONFIDENT}"
        return findings._replace(stages=[*findings.stages, Stage("student", False, reason)])

    student = teach(footage, lessons[~tested], sure[~tested], steps, rng, log)
    proposals = from_student(student, footage, findings.timeline.frames)
    stages = list(findings.stages)
    trust: dict[int, float] = {}
    for class_id in class_ids:
        asked = tested & (lessons.class_id == class_id)
        answers = proposals[np.isin(proposals.frame, unseen) & (proposals.class_id == class_id)]
        agreed = agreement(answers, lessons[asked], sure[asked])
        say = trust_from(agreed)
        name = "student" if len(class_ids) == 1 else f"student for {lessons.class_names.get(class_id, class_id)}"
        verdict = "" if say in (0, 1) else f", so it has only {say:.0%} of its say"
        reason = f"trained with no pretrained weights, it agrees {agreed:.0f}% with held-out tubelets{verdict}"
        stages.append(Stage(name, say > 0, reason))
        trust |= {class_id: say} if say else {}
    return findings._replace(stages=stages, student=student if trust else None, proposals=proposals, trust=trust)


def class_evidence(findings: Findings, class_id: int) -> Detections:
    """One class's tubelets, over what the detector and a trusted student saw."""
    seen = findings.seen[findings.seen.class_id == class_id]
    if findings.proposals is not None and class_id in findings.trust:
        seen = joined(seen, findings.proposals[findings.proposals.class_id == class_id])
    return weigh(seen, findings.timeline, findings.frame_size)


def score_tubelets(findings: Findings, weights: Weights = WEIGHTS) -> Detections:
    parts, tracks = [], 0
    for class_id in np.unique(findings.seen.class_id).tolist():
        if len(weighed := class_evidence(findings, class_id)):
            chance = probability(weighed, findings.trust.get(class_id, 0.0), weights)
            parts.append(replace(weighed, score=chance, track_id=weighed.track_id + tracks))
            tracks = parts[-1].track_id.max() + 1
    return Detections.concatenate(parts)


def conclude(findings: Findings, weights: Weights = WEIGHTS) -> Detections:
    if not findings.learned:
        # With nothing learned, the detector's own order is the best there is.
        return recalibrated(findings.boxes, belief_by_rank(findings.boxes))
    return assemble(findings.boxes, findings.seen, score_tubelets(findings, weights), findings.frame_size)
