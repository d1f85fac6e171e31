//! A client of one meeting.

use anyhow::Result;
use cos_fixtures::home::{Home, Server};
use cos_proto::v1::{self, feed_client::FeedClient, meetings_client::MeetingsClient};
use tonic::{Request, Streaming, metadata::AsciiMetadataValue, transport::Channel};

pub struct Link {
    channel: Channel,
    bearer: AsciiMetadataValue,
    /// As it was when the link was made.
    pub meeting: v1::Meeting,
}

impl Link {
    pub async fn begin(home: &Home, server: &Server, key: &str) -> Result<Self> {
        let channel = Channel::from_shared(format!("http://{}", server.address))?.connect().await?;
        let mut link = Self {
            channel,
            bearer: format!("Bearer {}", home.token("host")).parse()?,
            meeting: v1::Meeting::default(),
        };
        let begin = link.signed(v1::BeginMeetingRequest { key: key.into(), ..Default::default() });
        link.meeting = link.meetings().begin(begin).await?.into_inner();
        Ok(link)
    }

    pub fn holds(&self, number: usize) -> bool {
        self.meeting.held.iter().any(|range| (range.first..=range.last).contains(&(number as u32)))
    }

    pub async fn put(&self, number: usize, audio: &[u8]) -> Result<()> {
        let chunk = v1::PutChunkRequest {
            meeting_id: self.id(),
            number: number as u32,
            audio: audio.into(),
            speaker: String::new(),
        };
        Ok(self.meetings().put_chunk(self.signed(chunk)).await.map(drop)?)
    }

    pub async fn save(&self, chunks: usize, no_wait: bool) -> Result<v1::Meeting> {
        let save = v1::SaveMeetingRequest {
            meeting_id: self.id(),
            chunks: chunks as u32,
            no_wait,
            ..Default::default()
        };
        Ok(self.meetings().save(self.signed(save)).await?.into_inner())
    }

    pub async fn count_meetings(&self) -> Result<usize> {
        Ok(self
            .meetings()
            .list(self.signed(v1::ListMeetingsRequest::default()))
            .await?
            .into_inner()
            .meetings
            .len())
    }

    /// With provisional words, which the server makes for as long as this lives.
    pub async fn follow(&self) -> Result<Streaming<v1::FeedItem>> {
        let request = v1::SubscribeRequest { meeting_id: self.id(), provisional: true, ..Default::default() };
        Ok(FeedClient::new(self.channel.clone()).subscribe(self.signed(request)).await?.into_inner())
    }

    fn id(&self) -> String {
        self.meeting.meeting_id.clone()
    }

    fn meetings(&self) -> MeetingsClient<Channel> {
        MeetingsClient::new(self.channel.clone())
    }

    fn signed<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        request.metadata_mut().insert("authorization", self.bearer.clone());
        request
    }
}
