"""A request on its way to its reply: first the upload of its body, and then the work on its images."""

import json
import math
from dataclasses import dataclass
from functools import cached_property, partial
from time import monotonic

from aia.server.bodies import Content, empty_body
from aia.server.labelling import Outcome
from aia.server.limits import Limits
from aia.server.messages import Refusal, Reply, Request, Respond, encoded_json_reply, refusal_for
from aia.server.metrics import Metrics
from aia.server.options import Options, read_form_options, read_options
from aia.server.pool import Job, WorkerPool

# Only the metrics and the log see this reply. Its status is the one that nginx uses.
_CLIENT_LEFT = Refusal(499, "the client left before the reply").reply()


@dataclass
class Workload:
    """What all requests with images share: the pool, and the counts that the limits apply to."""

    pool: WorkerPool
    limits: Limits
    metrics: Metrics
    queued_requests: int = 0  # They have arrived whole, and are not answered yet.
    held_bytes: int = 0  # They count as they arrive. A length that is only announced takes no memory.

    @cached_property
    def queue_full_reply(self) -> Reply:
        """The reply that an overloaded server gives most often, and so makes only once."""
        return Refusal(503, f"the queue of {self.limits.queue} requests is full; try again").reply()

    def queue_is_full(self) -> bool:
        """Return whether the queue has no place for another request."""
        return self.queued_requests >= self.limits.queue

    def check_memory(self) -> None:
        """Raise a `Refusal` if the bodies take too much memory."""
        if self.held_bytes > max(self.limits.held_bytes, self.limits.body_bytes):
            raise Refusal(503, "the memory for uploads is full; try again")


class Exchange:
    """A transport's handle on a request. The request is answered exactly once, whatever is called here.

    This base class stands for a request that has its reply already, so it ignores everything.
    """

    is_reading = False  # Whether it waits for more of the body.
    deadline = math.inf  # When the next piece of the body is due, by the monotonic clock.

    def feed(self, piece: bytes) -> None:
        """Take the next piece of the body."""

    def finish(self) -> Exchange:
        """Take the end of the body, and return the exchange that stands for the request from now on."""
        return self

    def refuse(self, refusal: Refusal) -> None:
        """Answer with a refusal, since the rest of the body cannot be read."""

    def time_out(self) -> None:
        """Answer that the deadline has passed."""

    def abandon(self) -> None:
        """Drop the request, since its client is gone."""


ANSWERED = Exchange()


class Upload(Exchange):
    """A request with images, whose body is arriving. A bad head makes the constructor raise a `Refusal`."""

    def __init__(self, workload: Workload, request: Request, respond: Respond) -> None:
        self._workload = workload
        self._limits = workload.limits
        self._request = request
        self._respond = respond
        self._options = read_options(request.path, request.query)
        announced = request.headers.get(b"content-length", b"")
        if announced.isdigit():
            self._check_size(float(announced))  # `int` refuses thousands of digits.
        self._body = empty_body(request, self._limits.files)
        self._size = 0
        self.is_reading = True
        self.deadline = monotonic() + self._limits.client_seconds

    def feed(self, piece: bytes) -> None:
        if not self.is_reading:
            return
        # Bytes buy time, but it cannot be saved up: a quick start does not pay for a long trickle.
        earned = self.deadline + len(piece) / self._limits.upload_rate
        self.deadline = min(earned, monotonic() + self._limits.client_seconds)
        self._size += len(piece)
        self._workload.held_bytes += len(piece)
        try:
            self._check_size(self._size)
            self._workload.check_memory()
            self._body.write(piece)
        except Exception as error:
            self.refuse(refusal_for(error))

    def finish(self) -> Exchange:
        if not self.is_reading:
            return ANSWERED
        try:
            content = self._body.content()
            options = self._options
            if content.fields:
                options = read_form_options(self._request.path, self._request.query, content.fields)
        except Exception as error:
            self.refuse(refusal_for(error))
            return ANSWERED
        if self._workload.queue_is_full():
            self._break_off(self._workload.queue_full_reply)
            return ANSWERED
        self._stop_reading()
        work = Work(self._workload, content, options, self._answer)
        work.advance()
        return work

    def refuse(self, refusal: Refusal) -> None:
        self._break_off(refusal.reply())

    def time_out(self) -> None:
        paused = f"paused for {self._limits.client_seconds:g} s"
        slow = f"came at under {self._limits.upload_rate} bytes a second"
        self.refuse(Refusal(408, f"the body {paused}, or {slow}"))

    def abandon(self) -> None:
        self._break_off(_CLIENT_LEFT)

    def _break_off(self, reply: Reply) -> None:
        if self.is_reading:
            self._stop_reading()
            self._answer(reply)

    def _stop_reading(self) -> None:
        self.is_reading = False
        self.deadline = math.inf
        self._body.close()

    def _answer(self, reply: Reply) -> None:
        self._workload.held_bytes -= self._size
        self._respond(reply)

    def _check_size(self, size: float) -> None:
        if size > self._limits.body_bytes:
            raise Refusal(413, f"the body is over the limit of {self._limits.body_bytes} bytes")


class Work(Exchange):
    """A request that has arrived whole, and has a place in the queue."""

    def __init__(self, workload: Workload, content: Content, options: Options, respond: Respond) -> None:
        self._workload = workload
        self._pool = workload.pool  # One model answers all its images, even if there is a swap meanwhile.
        self._files = content.files
        self._json_template = content.json_template
        self._options = options
        self._respond = respond
        self._jobs: dict[int, Job] = {}  # Those that the pool has now, by the place of their file.
        self._outcomes: dict[int, Outcome] = {}
        self._is_answered = False
        workload.queued_requests += 1
        self._pool.open_requests += 1

    def advance(self) -> None:
        """Hand the next images to the pool, or answer if all are done."""
        try:
            if len(self._outcomes) < len(self._files):
                self._submit_files()
                return
            reply = self._reply()
        except Exception as error:
            reply = refusal_for(error).reply()
        self._answer(reply)

    def abandon(self) -> None:
        if not self._is_answered:
            self._answer(_CLIENT_LEFT)

    def _submit_files(self) -> None:
        # A form gives each worker one image at a time, so that other requests get their turns in between.
        submitted = len(self._outcomes) + len(self._jobs)
        end = min(len(self._outcomes) + self._pool.size, len(self._files))
        for place in range(submitted, end):
            job = Job(self._files[place].pieces, self._options, partial(self._on_done, place))
            self._jobs[place] = job
            self._pool.submit(job)

    def _on_done(self, place: int, outcome: Outcome) -> None:
        if self._is_answered:
            return
        del self._jobs[place]
        self._outcomes[place] = outcome
        self.advance()

    def _reply(self) -> Reply:
        objects = []
        for place, file in enumerate(self._files):
            outcome = self._outcomes[place]
            self._workload.metrics.images(outcome.status).inc()
            # The worker has encoded the object, so the name is put in front of its members.
            name = json.dumps(file.name).encode()
            objects.append(b'{"image": %s, %s' % (name, outcome.content.removeprefix(b"{")))
        body = self._json_template % b", ".join(objects)
        status = min(outcome.status for outcome in self._outcomes.values())
        return encoded_json_reply(body, status, self._pool.reply_headers)

    def _answer(self, reply: Reply) -> None:
        self._is_answered = True
        for job in self._jobs.values():
            self._pool.withdraw(job)
        self._jobs.clear()
        self._files = []
        self._workload.queued_requests -= 1
        self._pool.open_requests -= 1
        self._respond(reply)
