use cos_actors::{Caller, NewChunk, NewMeeting, Until};
use cos_engine::{
    ids::{MeetingId, Seq},
    meeting::{Kind, Meeting, Save, State, Wishes, render},
};
use cos_proto::v1::{self, MeetingFormat, meetings_server::Meetings};
use tonic::{Request, Response};

use super::{Grpc, Reply, open, parse};
use crate::wire;

#[tonic::async_trait]
impl Meetings for Grpc {
    async fn begin(&self, request: Request<v1::BeginMeetingRequest>) -> Reply<v1::Meeting> {
        let (caller, v1::BeginMeetingRequest { key, dictation, title, started_at }) = open(request)?;
        let kind = if dictation { Kind::Dictation } else { Kind::Meeting };
        let new = NewMeeting { key, kind, title, started: started_at.map(wire::time) };
        let id = self.runtime.begin_meeting(&caller, new).await.map_err(wire::status)?;
        self.show_meeting(&caller, id, Until::Now, false).await
    }

    async fn put_chunk(&self, request: Request<v1::PutChunkRequest>) -> Reply<v1::PutChunkResponse> {
        let (caller, v1::PutChunkRequest { meeting_id, number, audio, speaker }) = open(request)?;
        let put = self.runtime.put_chunk(&caller, parse(&meeting_id)?, NewChunk { number, audio, speaker });
        Ok(Response::new(v1::PutChunkResponse { is_new: put.await.map_err(wire::status)? }))
    }

    async fn save(&self, request: Request<v1::SaveMeetingRequest>) -> Reply<v1::Meeting> {
        let (caller, v1::SaveMeetingRequest { meeting_id, chunks, title, submit, conversation, no_wait }) =
            open(request)?;
        let save = Save { chunks, submit, recover: false, wishes: Wishes { title, conversation } };
        self.save_meeting(&caller, parse(&meeting_id)?, save, no_wait).await
    }

    async fn recover(&self, request: Request<v1::RecoverMeetingRequest>) -> Reply<v1::Meeting> {
        let (caller, v1::RecoverMeetingRequest { meeting_id, no_wait }) = open(request)?;
        self.save_meeting(&caller, parse(&meeting_id)?, Save { recover: true, ..Save::default() }, no_wait)
            .await
    }

    async fn get(&self, request: Request<v1::GetMeetingRequest>) -> Reply<v1::Meeting> {
        let (caller, v1::GetMeetingRequest { meeting_id, with_text, wait }) = open(request)?;
        self.show_meeting(
            &caller,
            parse(&meeting_id)?,
            if wait { Until::Noted } else { Until::Now },
            with_text,
        )
        .await
    }

    async fn list(&self, request: Request<v1::ListMeetingsRequest>) -> Reply<v1::ListMeetingsResponse> {
        let ((caller, v1::ListMeetingsRequest { limit, before, unsaved }), now) =
            (open(request)?, self.runtime.now());
        let from = ((before > 0).then_some(Seq(before)), (limit > 0).then_some(limit as usize));
        let row =
            move |it: &Meeting| (!unsaved || it.state() != State::Saved).then(|| wire::meeting(it, now));
        let page = self.runtime.meetings(&caller, from, row).await.map_err(wire::status)?;
        Ok(Response::new(v1::ListMeetingsResponse {
            meetings: page.meetings,
            next_before: page.next.unwrap_or_default().0,
        }))
    }

    async fn export(&self, request: Request<v1::ExportMeetingRequest>) -> Reply<v1::ExportMeetingResponse> {
        let (caller, request) = open(request)?;
        let render: fn(&Meeting) -> String =
            match MeetingFormat::try_from(request.format).map_err(wire::invalid)? {
                MeetingFormat::Unspecified => render::markdown,
                MeetingFormat::Text => |it| render::plain(it) + "\n",
                MeetingFormat::Srt => |it| render::srt(it.transcript.lines()),
                MeetingFormat::Vtt => |it| render::vtt(it.transcript.lines()),
            };
        let text = self.runtime.meeting(&caller, parse(&request.meeting_id)?, Until::Now, render);
        Ok(Response::new(v1::ExportMeetingResponse { text: text.await.map_err(wire::status)? }))
    }

    async fn rename_speaker(&self, request: Request<v1::RenameSpeakerRequest>) -> Reply<v1::Meeting> {
        let (caller, v1::RenameSpeakerRequest { meeting_id, from, to }) = open(request)?;
        let id = parse(&meeting_id)?;
        self.runtime.rename_speaker(&caller, id, &from, &to).await.map_err(wire::status)?;
        let is_saved =
            self.runtime.meeting(&caller, id, Until::Now, Meeting::is_saved).await.map_err(wire::status)?;
        self.show_meeting(&caller, id, if is_saved { Until::Saved } else { Until::Now }, false).await
    }

    async fn enroll_voice(&self, request: Request<v1::EnrollVoiceRequest>) -> Reply<v1::EnrollVoiceResponse> {
        let (caller, v1::EnrollVoiceRequest { name, audio }) = open(request)?;
        self.runtime.enroll_voice(&caller, &name, audio).await.map_err(wire::status)?;
        Ok(Response::new(v1::EnrollVoiceResponse {}))
    }

    async fn list_voices(&self, request: Request<v1::ListVoicesRequest>) -> Reply<v1::ListVoicesResponse> {
        let voices = self.runtime.voices(&open(request)?.0).await.map_err(wire::status)?;
        let voices = voices.into_iter().map(|(name, samples)| v1::Voice { name, samples }).collect();
        Ok(Response::new(v1::ListVoicesResponse { voices }))
    }
}

impl Grpc {
    async fn save_meeting(
        &self,
        caller: &Caller,
        id: MeetingId,
        save: Save,
        no_wait: bool,
    ) -> Reply<v1::Meeting> {
        self.runtime.save_meeting(caller, id, save).await.map_err(wire::status)?;
        self.show_meeting(caller, id, if no_wait { Until::Now } else { Until::Saved }, !no_wait).await
    }

    async fn show_meeting(
        &self,
        caller: &Caller,
        id: MeetingId,
        until: Until,
        with_text: bool,
    ) -> Reply<v1::Meeting> {
        let (show, now) =
            (if with_text { wire::meeting_with_text } else { wire::meeting }, self.runtime.now());
        let shown = self.runtime.meeting(caller, id, until, move |it| show(it, now)).await;
        shown.map(Response::new).map_err(wire::status)
    }
}
