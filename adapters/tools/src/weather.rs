//! The weather now, from Open-Meteo or a service that answers as it does.

use async_trait::async_trait;
use cos_engine::ports::days::{Conditions, Weather};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use url::Url;

use crate::{
    limits::{WEATHER_FRESHNESS, WEB_BYTES},
    web::{self, Http, WebError},
};

pub struct WeatherConfig {
    pub url: Url,
    /// The latitude and longitude for a client that gives none, and what the owner calls that place.
    pub home: Option<(f64, f64)>,
    pub place: String,
    pub is_fahrenheit: bool,
}

pub struct OpenMeteo {
    config: WeatherConfig,
    http: Http,
    latest: Mutex<Option<(Url, Timestamp, Conditions)>>,
}

#[derive(Deserialize)]
struct Forecast {
    current: Current,
}

#[derive(Deserialize)]
struct Current {
    temperature_2m: f64,
    weather_code: u8,
}

impl OpenMeteo {
    pub const URL: &str = "https://api.open-meteo.com/v1/forecast";

    pub fn new(config: WeatherConfig) -> Self {
        Self { config, http: Http::new(None), latest: Mutex::default() }
    }

    async fn fetch(&self, url: &Url) -> Result<Vec<u8>, WebError> {
        let response = self.http.get(url).await?.send().await?;
        match response.status() {
            status if status.is_success() => web::body(response, WEB_BYTES).await,
            status => Err(WebError::Status(status)),
        }
    }
}

#[async_trait]
impl Weather for OpenMeteo {
    async fn now(&self, at: Option<(f64, f64)>) -> Result<Conditions, String> {
        let WeatherConfig { url, home, place, is_fahrenheit } = &self.config;
        let at = at.filter(|(latitude, longitude)| latitude.abs() <= 90.0 && longitude.abs() <= 180.0);
        let (latitude, longitude) =
            at.or(*home).ok_or("the client gave no position, and [weather] has none")?;
        let (unit, letter) = if *is_fahrenheit { ("fahrenheit", 'F') } else { ("celsius", 'C') };
        let mut url = url.clone();
        // A tenth of a degree is a town, and no address.
        url.query_pairs_mut()
            .extend_pairs([("latitude", format!("{latitude:.1}")), ("longitude", format!("{longitude:.1}"))])
            .extend_pairs([("current", "temperature_2m,weather_code"), ("temperature_unit", unit)]);
        if let Some((asked, time, conditions)) = &*self.latest.lock()
            && *asked == url
            && time.duration_until(Timestamp::now()).unsigned_abs() < WEATHER_FRESHNESS
        {
            return Ok(conditions.clone());
        }

        let body = self.fetch(&url).await.map_err(|cause| cause.to_string())?;
        let Forecast { current } =
            serde_json::from_slice(&body).map_err(|_| "the answer holds no current weather")?;
        let is_home =
            home.is_some_and(|home| (home.0 - latitude).abs().max((home.1 - longitude).abs()) < 0.25);
        let conditions = Conditions {
            temperature: format!("{}°{letter}", current.temperature_2m.round() as i32),
            description: describe(current.weather_code).into(),
            place: if is_home { place.clone() } else { String::new() },
        };
        *self.latest.lock() = Some((url, Timestamp::now(), conditions.clone()));
        Ok(conditions)
    }
}

/// The WMO's codes.
fn describe(code: u8) -> &'static str {
    match code {
        0 => "Clear",
        1 => "Mostly clear",
        2 => "Partly cloudy",
        3 => "Overcast",
        45 | 48 => "Fog",
        51..=55 => "Drizzle",
        56 | 57 | 66 | 67 => "Freezing rain",
        61..=65 => "Rain",
        71..=77 => "Snow",
        80..=82 => "Showers",
        85 | 86 => "Snow showers",
        95..=99 => "Thunderstorm",
        _ => "",
    }
}
