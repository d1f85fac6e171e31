//! A CalDAV client (RFC 4791): finding the calendar, reading a period, and writing one resource.

use std::{ops::Range, sync::Arc};

use cos_engine::ports::tool::{Outcome, ToolOutcome};
use jiff::{SignedDuration, Timestamp, tz::TimeZone};
use reqwest::{
    Method, StatusCode,
    header::{ETAG, LOCATION},
};
use roxmltree::{Document, Node};
use tokio::{sync::OnceCell, task::spawn_blocking, time::timeout};
use url::{Origin, Url};

use super::{error::CalendarError, event::Sheet, ics::Component, stamp::Stamp};
use crate::{
    limits::{CALENDAR_BYTES, CALENDAR_TIMEOUT, REDIRECTS},
    web::{self, Http},
};

const NAMESPACES: &str = r#"xmlns:d="DAV:" xmlns:c="urn:ietf:params:xml:ns:caldav""#;
/// A server places whole days and floating times by a zone of its own.
const ZONE_MARGIN: SignedDuration = SignedDuration::from_hours(26);

pub struct DavConfig {
    /// Of the calendar itself, or of its account or server.
    pub url: Url,
    /// The user and the password.
    pub login: Option<(String, String)>,
    /// Which of the account's calendars.
    pub name: Option<String>,
}

pub struct Dav {
    config: DavConfig,
    http: Arc<Http>,
    collection: OnceCell<Url>,
}

/// Requests, with a login that goes to one origin only.
pub struct Link {
    pub http: Arc<Http>,
    pub login: Option<(Origin, (String, String))>,
}

pub struct Answer {
    url: Url,
    pub etag: Option<String>,
    pub body: Vec<u8>,
}

/// What a server says of one resource.
#[derive(Default)]
struct Resource {
    url: Option<Url>,
    name: String,
    holds_events: bool,
    home: Option<Url>,
    principal: Option<Url>,
    data: Option<String>,
}

impl Link {
    pub async fn send(
        &self,
        method: Method,
        url: &Url,
        headers: &[(&str, &str)],
        body: &str,
    ) -> Result<Answer, CalendarError> {
        let exchange = async {
            let mut url = url.clone();
            for _ in 0..=REDIRECTS {
                let mut request = self.http.request(method.clone(), &url).await?;
                if let Some((_, (user, password))) = self.login.as_ref().filter(|it| it.0 == url.origin()) {
                    request = request.basic_auth(user, Some(password));
                }
                request =
                    headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
                let response =
                    if body.is_empty() { request } else { request.body(body.to_owned()) }.send().await?;
                let header = |name| response.headers().get(name)?.to_str().ok().map(String::from);
                match (response.status(), header(LOCATION)) {
                    (status, Some(next)) if status.is_redirection() => {
                        url = follow(&url, &next).ok_or(CalendarError::Redirect)?
                    }
                    (status, _) if !status.is_success() => return Err(CalendarError::Status(status)),
                    _ => {
                        return Ok(Answer {
                            url,
                            etag: header(ETAG),
                            body: web::body(response, CALENDAR_BYTES).await?,
                        });
                    }
                }
            }
            Err(CalendarError::Redirect)
        };
        timeout(CALENDAR_TIMEOUT, exchange).await.unwrap_or(Err(CalendarError::TooSlow))
    }
}

/// Only TLS leads away from an origin.
fn follow(from: &Url, to: &str) -> Option<Url> {
    from.join(to.trim()).ok().filter(|it| it.scheme() == "https" || it.origin() == from.origin())
}

/// A short name for a resource, so that no text of a model's becomes part of an address.
fn handle(url: &Url) -> String {
    let name = url.path().rsplit('/').next().unwrap_or_default();
    blake3::hash(name.as_bytes()).to_hex()[..10].into()
}

impl Dav {
    pub fn new(config: DavConfig, http: Arc<Http>) -> Self {
        Self { config, http, collection: OnceCell::new() }
    }

    pub async fn sheets(
        &self,
        period: &Range<Timestamp>,
        zone: TimeZone,
    ) -> Result<Vec<Arc<Sheet>>, CalendarError> {
        let [start, end] = [period.start.checked_sub(ZONE_MARGIN), period.end.checked_add(ZONE_MARGIN)]
            .map(|it| Stamp::utc(it.unwrap_or(period.start)).value());
        let query = format!(
            r#"<c:calendar-query {NAMESPACES}><d:prop><c:calendar-data/></d:prop><c:filter><c:comp-filter name="VCALENDAR"><c:comp-filter name="VEVENT"><c:time-range start="{start}" end="{end}"/></c:comp-filter></c:comp-filter></c:filter></c:calendar-query>"#
        );
        let collection = self.collection().await?.clone();
        let resources = self.ask(b"REPORT", &collection, "1", &query).await?;
        let read = move |Resource { url, data, .. }| {
            let handle = url.filter(|it| *it != collection).as_ref().map(handle)?;
            let sheet = match data {
                Some(data) => Sheet::read(data.trim_start().as_bytes(), Some(&handle), &zone),
                None => Sheet::unread(Some(&handle), "its server did not give it"),
            };
            Some(Arc::new(Sheet { handle: Some(handle), ..sheet }))
        };
        Ok(spawn_blocking(move || resources.into_iter().filter_map(read).collect()).await?)
    }

    pub async fn new_resource(&self, uid: &str) -> Result<Url, CalendarError> {
        self.collection().await?.join(&format!("{uid}.ics")).map_err(|_| CalendarError::NotDav)
    }

    pub async fn resource(&self, wanted: &str) -> Result<Url, CalendarError> {
        let all = self.properties(self.collection().await?, "1", "<d:getetag/>").await?;
        all.into_iter()
            .filter_map(|it| it.url)
            .find(|url| handle(url) == wanted)
            .ok_or(CalendarError::UnknownEvent)
    }

    pub async fn get(&self, url: &Url) -> Result<Answer, CalendarError> {
        self.link(url).send(Method::GET, url, &[], "").await
    }

    /// Writes over the version with that tag or, without one, only where there is nothing. It then reads the
    /// resource back, and `is_there` says whether that shows the write.
    pub async fn write(
        &self,
        url: &Url,
        calendar: &Component,
        etag: Option<&str>,
        is_there: impl Fn(&[u8]) -> bool,
        done: String,
    ) -> Result<ToolOutcome, CalendarError> {
        let condition = etag.map_or(("if-none-match", "*"), |etag| ("if-match", etag));
        let headers = [("content-type", "text/calendar; charset=utf-8"), condition];
        let written = self.link(url).send(Method::PUT, url, &headers, &calendar.to_string()).await;
        let is_confirmed = self.get(url).await.is_ok_and(|it| is_there(&it.body));
        let (outcome, text) = match written {
            _ if is_confirmed => (Outcome::Confirmed, format!("{done} It was read back.")),
            Ok(_) => (
                Outcome::Reported,
                format!("{done} The server took it, but reading it back did not show it."),
            ),
            Err(CalendarError::Status(StatusCode::PRECONDITION_FAILED)) => {
                return Err(CalendarError::Changed);
            }
            Err(cause) if cause.leaves_doubt() => {
                (Outcome::Unknown, format!("It may have been written: {cause}."))
            }
            Err(cause) => return Err(cause),
        };
        Ok(ToolOutcome::trusted(outcome, text))
    }

    /// Asking any other address for events would give none, which must not pass for an empty day.
    async fn collection(&self) -> Result<&Url, CalendarError> {
        let wanted = "<d:resourcetype/><d:displayname/><d:current-user-principal/><c:calendar-home-set/><c:supported-calendar-component-set/>";
        let about = async |url: &Url| {
            self.properties(url, "0", wanted).await?.into_iter().next().ok_or(CalendarError::NotDav)
        };
        let find = async || {
            let start = about(&self.config.url).await?;
            let home = match (start.holds_events, start.home, start.principal) {
                (true, ..) => return start.url.ok_or(CalendarError::NotDav),
                (_, None, Some(principal)) => about(&principal).await?.home,
                (_, home, _) => home,
            };
            let mut all = self.properties(&home.ok_or(CalendarError::NotDav)?, "1", wanted).await?;
            all.retain(|it| it.holds_events);
            let is_meant = |it: &&Resource| {
                self.config.name.as_ref().is_none_or(|name| it.name.to_lowercase() == name.to_lowercase())
            };
            match all.iter().filter(is_meant).collect::<Vec<_>>()[..] {
                [only] => only.url.clone().ok_or(CalendarError::NotDav),
                _ => Err(CalendarError::WhichCollection(format!(
                    "{:?}",
                    all.iter().map(|it| &it.name).collect::<Vec<_>>()
                ))),
            }
        };
        let as_folder = |mut url: Url| {
            url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
            url
        };
        self.collection.get_or_try_init(async || find().await.map(as_folder)).await
    }

    async fn properties(&self, url: &Url, depth: &str, wanted: &str) -> Result<Vec<Resource>, CalendarError> {
        self.ask(
            b"PROPFIND",
            url,
            depth,
            &format!("<d:propfind {NAMESPACES}><d:prop>{wanted}</d:prop></d:propfind>"),
        )
        .await
    }

    async fn ask(
        &self,
        method: &[u8],
        url: &Url,
        depth: &str,
        body: &str,
    ) -> Result<Vec<Resource>, CalendarError> {
        let method = Method::from_bytes(method).map_err(|_| CalendarError::NotDav)?;
        let headers = [("content-type", "application/xml; charset=utf-8"), ("depth", depth)];
        let answer = self.link(url).send(method, url, &headers, body).await?;
        spawn_blocking(move || resources(&answer)).await?.ok_or(CalendarError::NotDav)
    }

    /// Its addresses come from the configuration, or from the server that already has the password.
    fn link(&self, url: &Url) -> Link {
        Link { http: self.http.clone(), login: self.config.login.clone().map(|login| (url.origin(), login)) }
    }
}

fn resources(answer: &Answer) -> Option<Vec<Resource>> {
    fn named<'a, 'b>(node: Node<'a, 'b>, name: &'static str) -> impl Iterator<Item = Node<'a, 'b>> {
        node.descendants().filter(move |it| it.tag_name().name() == name)
    }
    let text = String::from_utf8_lossy(&answer.body);
    let document = Document::parse(&text).ok()?;
    let root = Some(document.root_element()).filter(|it| it.tag_name().name() == "multistatus")?;
    let address = |node| follow(&answer.url, named(node, "href").next()?.text()?);
    let resource = |node: Node| {
        let text = |name| named(node, name).find_map(|it| it.text()).map(String::from);
        let kinds: Vec<_> = named(node, "comp").filter_map(|it| it.attribute("name")).collect();
        let is_calendar = named(node, "resourcetype").any(|it| named(it, "calendar").next().is_some());
        (
            text("displayname").unwrap_or_default(),
            is_calendar && (kinds.is_empty() || kinds.contains(&"VEVENT")),
            text("calendar-data"),
        )
    };
    let responses = root.children().filter(|it| it.tag_name().name() == "response").map(|node| {
        let (name, holds_events, data) = resource(node);
        let (home, principal) = (
            named(node, "calendar-home-set").find_map(address),
            named(node, "current-user-principal").find_map(address),
        );
        Resource { url: address(node), name, holds_events, home, principal, data }
    });
    Some(responses.collect())
}
