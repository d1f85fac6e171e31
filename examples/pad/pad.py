"""A desk pad for cos, in a terminal: it talks, shows views and answers gates, over gRPC.

It has the three habits of docs/api.md: it sends with a key, keeps a cursor, and shows receipts.
"""

from __future__ import annotations

import argparse
import sys
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import grpc
from cos.v1 import (
    control_pb2,
    control_pb2_grpc,
    feed_pb2,
    feed_pb2_grpc,
    gates_pb2,
    gates_pb2_grpc,
    turns_pb2,
    turns_pb2_grpc,
    views_pb2,
    views_pb2_grpc,
)

HELP = "Say something, or: /approve GATE, /deny GATE, /reply GATE WORDS, /choose VIEW CHOICE, /tick VIEW ITEM, /step VIEW N"
RETRY_SECONDS = 0.5


def show(text: str) -> None:
    """A model wrote most of this, so it must not steer the terminal."""
    print("".join(it if it.isprintable() or it == "\n" else "?" for it in text), flush=True)


def show_turn(turn: turns_pb2.Turn) -> None:
    show(f"cos: {turn.reply or turn.error or '(no reply)'}")
    for receipt in turn.receipts:
        status = turns_pb2.CallStatus.Name(receipt.status).removeprefix("CALL_STATUS_")
        show(f"  {receipt.tool}: {status.lower()}")


def show_gate(gate: gates_pb2.Gate) -> None:
    verb = "reply" if gate.kind == gates_pb2.GATE_KIND_QUESTION else "approve"
    show(f"{gate.reason}\n  {gate.tool} {gate.arguments_json}")
    show(f"  /{verb} {gate.gate_id} or /deny {gate.gate_id}")


def show_view(view: views_pb2.View) -> None:
    body = None if view.closed else view.WhichOneof("body")
    if body == "page":
        lines = [view.page.markdown]
    elif body == "checklist":
        items = (f"[{'x' if it.done else ' '}] {it.item_id} {it.text}" for it in view.checklist.items)
        lines = [view.checklist.title, *items]
    elif body == "steps":
        lines = [view.steps.title, f"{view.steps.current + 1}. {view.steps.steps[view.steps.current]}"]
    elif body == "question":
        lines = [view.question.question, *(f"{n}. {it}" for n, it in enumerate(view.question.choices, 1))]
    elif body == "card":
        lines = [view.card.title, *(f"{n}. {it}" for n, it in enumerate(view.card.options, 1))]
    else:
        return
    show(f"({view.view_id}) " + "\n  ".join(lines))


class Pad:
    def __init__(self, channel: grpc.Channel, token: str) -> None:
        self.metadata = (("authorization", f"Bearer {token}"),)
        self.control = control_pb2_grpc.ControlStub(channel)
        self.feed = feed_pb2_grpc.FeedStub(channel)
        self.gates = gates_pb2_grpc.GatesStub(channel)
        self.turns = turns_pb2_grpc.TurnsStub(channel)
        self.views = views_pb2_grpc.ViewsStub(channel)
        self.cursor = ""

    def draw(self) -> None:
        """The cursor comes first, so that nothing falls between the lists and the feed."""
        self.cursor = self.control.GetStatus(control_pb2.GetStatusRequest(), metadata=self.metadata).cursor
        for view in self.views.Get(views_pb2.GetViewsRequest(), metadata=self.metadata).views:
            show_view(view)
        for gate in self.gates.List(gates_pb2.ListGatesRequest(), metadata=self.metadata).gates:
            show_gate(gate)

    def follow(self) -> None:
        while True:
            try:
                if not self.cursor:
                    self.draw()
                request = feed_pb2.SubscribeRequest(cursor=self.cursor)
                for item in self.feed.Subscribe(request, metadata=self.metadata, wait_for_ready=True):
                    self.hear(item.event)
            except grpc.RpcError as error:
                if error.code() in (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.PERMISSION_DENIED):
                    show(f"The feed has ended: {error.details()}")
                    return
                if error.code() == grpc.StatusCode.OUT_OF_RANGE:
                    self.cursor = ""
                time.sleep(RETRY_SECONDS)

    def hear(self, event: feed_pb2.Event) -> None:
        change = event.WhichOneof("change")
        if change == "turn_ended":
            show_turn(event.turn_ended)
        elif change == "gate_opened":
            show_gate(event.gate_opened)
        elif change == "gate_settled":
            show(f"Gate {event.gate_settled.gate_id} is closed.")
        elif change == "view_changed":
            show_view(event.view_changed)
        self.cursor = event.cursor

    def send(self, method: Callable[..., Any], request: object) -> None:
        """Every request here is safe to repeat, so a lost server only means sending it again."""
        while True:
            try:
                method(request, metadata=self.metadata, wait_for_ready=True)
                return
            except grpc.RpcError as error:
                if error.code() != grpc.StatusCode.UNAVAILABLE:
                    show(f"Refused: {error.details()}")
                    return
                time.sleep(RETRY_SECONDS)

    def enter(self, line: str) -> None:
        key = str(uuid.uuid4())
        if not line.startswith("/"):
            self.send(self.turns.Submit, turns_pb2.SubmitRequest(text=line, idempotency_key=key))
            return
        command, name, rest = [*line.split(maxsplit=2), "", ""][:3]
        answers = {
            "/approve": gates_pb2.ANSWER_APPROVE,
            "/deny": gates_pb2.ANSWER_DENY,
            "/reply": gates_pb2.ANSWER_TEXT,
        }
        if command in answers:
            answer = gates_pb2.AnswerGateRequest(
                gate_id=name, answer=answers[command], text=rest, reason=rest
            )
            self.send(self.gates.Answer, answer)
            return
        tap = views_pb2.AnswerViewRequest(view_id=name, idempotency_key=key)
        if command == "/choose":
            tap.choice = rest
        elif command == "/tick":
            tap.tick.item_id = rest
        elif command == "/step" and rest.isdecimal() and len(rest) < 4:
            tap.step = int(rest)
        else:
            show(HELP)
            return
        self.send(self.views.Answer, tap)


def main() -> None:
    parser = argparse.ArgumentParser(description="A desk pad for cos.")
    parser.add_argument("token_file", type=Path, help="what `cos endpoint add pad` printed")
    parser.add_argument("--address", default="127.0.0.1:18300")
    arguments = parser.parse_args()

    pad = Pad(grpc.insecure_channel(arguments.address), arguments.token_file.read_text().strip())
    try:
        pad.draw()
    except grpc.RpcError as error:
        sys.exit(f"Cannot reach cos: {error.details()}")
    threading.Thread(target=pad.follow, daemon=True).start()
    show(HELP)
    for line in sys.stdin:
        if line.strip():
            pad.enter(line.strip())


if __name__ == "__main__":
    main()
