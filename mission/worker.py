"""The process that runs the networks. Its queue is the record's unprocessed photos."""

import multiprocessing
import os
import signal
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path

from mission.folder import stored_route
from telemetry.record import FlightRecord

_IDLE_S = 0.02
_MOST_RESTARTS = 3
_NICENESS = 5  # the flight loop comes first


def _work(folder: Path, weights: Path, parent: Connection) -> None:
    """Runs until the parent closes its end of the pipe, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(_NICENESS)
    from mission.findings import Findings  # only this process loads the runtime
    from perception.model_files import fingerprint
    from perception.photos import read_photo
    from perception.pipeline import Pipeline

    try:
        pipeline, weights_id = Pipeline(weights), fingerprint(weights)
    except ValueError as error:
        parent.send(str(error))
        return
    route = stored_route(folder)
    with closing(FlightRecord(folder)) as record:
        findings = Findings(
            record.flight, route.frame, route.line, pipeline.thresholds, record.sightings()
        )
        with suppress(BrokenPipeError):
            parent.send(None)
        while not parent.poll():
            for photo in (waiting := record.photos(only_waiting=True, limit=1)):
                try:
                    image = read_photo(photo.path)
                except ValueError as error:
                    record.fail_photo(photo, str(error))
                    continue
                perceived = pipeline(image)
                detections, changed = findings.add_photo(photo.pose, perceived)
                record.finish_photo(photo, weights_id, len(perceived.wires), detections, changed)
                if changed:
                    record.export_findings()
            if not waiting:
                time.sleep(_IDLE_S)


class Worker:
    def __init__(self, folder: Path, weights: Path) -> None:
        self._arguments = folder, weights
        self._deaths = 0
        self._processed = 0
        self._start()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_work, args=(*self._arguments, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def wait_until_ready(self) -> None:
        try:
            refusal = self._pipe.recv()
        except EOFError:
            raise RuntimeError("The detector stopped while starting.") from None
        if refusal:
            raise ValueError(refusal)

    def tend(self, processed: int) -> bool:
        """Restarts a dead worker. False once it has died several times on one photo."""
        if processed > self._processed:
            self._processed, self._deaths = processed, 0
        if self._deaths <= _MOST_RESTARTS and not self._process.is_alive():
            self._deaths += 1
            if self._deaths <= _MOST_RESTARTS:
                self._pipe.close()
                self._start()
        return self._deaths <= _MOST_RESTARTS

    def close(self) -> None:
        self._pipe.close()
        self._process.join(5)
        self._process.kill()
