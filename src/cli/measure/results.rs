//! What was measured for one entry point, as a table, as JSON and as a picture.

use crate::cli::summary::percent;
use crate::device::{Figures, Picture, Spread, Times, Trend};
use serde_json::{Value, json};
use std::fmt;

type Figure = fn(&Figures) -> Option<u64>;

const FIGURES: [(&str, Figure); 3] =
    [("instructions", |it| it.instructions), ("registers", |it| it.registers), ("spills", |it| it.spills)];

#[derive(Default)]
pub struct Measured {
    pub file: String,
    pub entry: String,
    pub stage: String,
    pub device: String,
    pub is_pair: bool,
    /// For each shader, if the driver gives any.
    pub figures: Vec<Figures>,
    pub times: Option<Times>,
    pub picture: Option<Picture>,
    /// Why the figures or the times are missing.
    pub error: Option<String>,
}

/// A row of the table.
pub struct Row {
    pub title: &'static str,
    /// One for each shader.
    pub cells: Vec<String>,
    pub change: String,
    pub is_regression: bool,
}

fn trend_name(trend: Trend) -> &'static str {
    ["faster", "no difference", "slower"][trend as usize]
}

impl Measured {
    pub fn has_any(&self) -> bool {
        !self.figures.is_empty() || self.times.is_some()
    }

    pub fn title(&self) -> String {
        format!("{}, {} `{}`", self.file, self.stage, self.entry).replace(char::is_control, "\u{fffd}")
    }

    fn ratio(&self) -> Option<Spread> {
        self.times.as_ref()?.ratio
    }

    /// A figure of both shaders, if they run at one width.
    fn both(&self, figure: Figure) -> Option<[u64; 2]> {
        let [first, second] = &self.figures[..] else { return None };
        Some([figure(first)?, figure(second)?]).filter(|_| first.lanes == second.lanes)
    }

    pub fn rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for (title, figure) in FIGURES {
            let Some(cells) = self
                .figures
                .iter()
                .map(|it| Some(figure(it)?.to_string()))
                .collect::<Option<Vec<_>>>()
                .filter(|it| !it.is_empty())
            else {
                continue;
            };
            let change = match self.both(figure) {
                Some([before, after]) if before == after => "no difference".into(),
                Some([0, after]) => format!("+{after}"),
                Some([before, after]) => format!("{:+.1}%", percent(before as f64, after as f64)),
                None => String::new(),
            };
            rows.push(Row {
                title,
                cells,
                change,
                is_regression: self.both(figure).is_some_and(|[before, after]| after > before),
            });
        }
        if let [first, second] = &self.figures[..]
            && first.lanes != second.lanes
        {
            let cells = vec![first.lanes.to_string(), second.lanes.to_string()];
            rows.push(Row {
                title: "lanes",
                cells,
                change: "so the counts do not compare".into(),
                is_regression: second.lanes < first.lanes,
            });
        }
        if let Some(Times { microseconds, ratio, .. }) = &self.times {
            let cell = |it: &Spread| format!("{:.0} µs ±{:.0}%", it.median, 50.0 * (it.high - it.low) / it.median);
            let change = ratio.map(|it| {
                let [low, median, high] = [it.low, it.median, it.high].map(|ratio| percent(1.0, ratio));
                let amount = if it.trend() == Trend::NoDifference { String::new() } else { format!("{median:+.1}%, ") };
                format!("{amount}{} (between {low:+.1}% and {high:+.1}%)", trend_name(it.trend()))
            });
            let is_regression = ratio.is_some_and(|ratio| ratio.trend() == Trend::Slower);
            rows.push(Row {
                title: "time",
                cells: microseconds.iter().map(cell).collect(),
                change: change.unwrap_or_default(),
                is_regression,
            });
        }
        if let Some(largest) = self.picture.as_ref().and_then(|picture| picture.largest_difference) {
            let change =
                if largest == 0.0 { "no difference".into() } else { format!("differs by at most {largest:.1e}") };
            rows.push(Row { title: "picture", cells: vec![String::new(); 2], change, is_regression: false });
        }
        rows
    }

    fn regressions(&self) -> Vec<&'static str> {
        self.rows().iter().filter(|row| row.is_regression).map(|row| row.title).collect()
    }

    pub fn json(&self) -> Value {
        let side = |at: usize| {
            let figures = self.figures.get(at);
            let mut side: Value = FIGURES.into_iter().map(|(name, figure)| (name, figures.and_then(figure))).collect();
            (side["lanes"], side["statistics"]) = (json!(figures.map(|it| it.lanes)), json!(figures.map(|it| &it.all)));
            side["time_us"] = json!(self.times.as_ref().map(|times| times.microseconds[at]));
            side
        };
        json!({
            "file": self.file,
            "entry_point": self.entry,
            "stage": self.stage,
            "device": self.device,
            "a": side(0),
            "b": self.is_pair.then(|| side(1)),
            "invocations": self.times.as_ref().map(|times| times.invocations),
            "rounds": self.times.as_ref().map(|times| times.rounds),
            "time_ratio": self.ratio(),
            "verdict": self.ratio().map(|ratio| trend_name(ratio.trend())),
            "regressions": self.regressions(),
            // JSON has no infinity.
            "picture_difference": self.picture.as_ref().and_then(|picture| picture.largest_difference).map(|it| it.min(f64::MAX)),
            "error": self.error,
        })
    }

    pub fn png(&self) -> Option<Vec<u8>> {
        let (Picture { width, height, pixels, .. }, mut bytes) = (self.picture.as_ref()?, Vec::new());
        let mut encoder = png::Encoder::new(&mut bytes, *width, *height);
        encoder.set_color(png::ColorType::Rgb);
        encoder
            .write_header()
            .and_then(|mut writer| writer.write_image_data(pixels).and_then(|()| writer.finish()))
            .ok()?;
        Some(bytes)
    }
}

impl fmt::Display for Measured {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.title())?;
        if self.is_pair {
            writeln!(f, "{:14}{:>17}{:>17}", "", "A", "B")?;
        }
        for Row { title, cells, change, is_regression } in self.rows() {
            let cells: String = cells.iter().map(|cell| format!("{cell:>17}")).collect();
            let line = format!("  {title:12}{cells}   {change}{}", if is_regression { "   REGRESSION" } else { "" });
            writeln!(f, "{}", line.trim_end())?;
        }
        self.times
            .iter()
            .try_for_each(|times| writeln!(f, "  {} rounds of {} invocations", times.rounds, times.invocations))
    }
}

/// The totals over a folder.
pub fn summary(all: &[&Measured]) -> String {
    let mut text = format!("{} of {} entry points measured", all.iter().filter(|it| it.has_any()).count(), all.len());
    let counts = all.iter().filter_map(|it| it.both(FIGURES[0].1)).filter(|counts| !counts.contains(&0));
    let logarithms: Vec<f64> = counts.map(|[before, after]| (after as f64 / before as f64).ln()).collect();
    if !logarithms.is_empty() {
        let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
        text += &format!("; instructions {:+.1}% in the geometric mean", percent(1.0, mean));
    }
    let trends: Vec<Trend> = all.iter().filter_map(|it| Some(it.ratio()?.trend())).collect();
    if !trends.is_empty() {
        let count = |trend| format!("{} {}", trends.iter().filter(|&&own| own == trend).count(), trend_name(trend));
        text += &format!("; time: {}", [Trend::Faster, Trend::Slower, Trend::NoDifference].map(count).join(", "));
    }
    if all.iter().any(|it| it.is_pair) {
        text += &format!("; {} with a regression", all.iter().filter(|it| !it.regressions().is_empty()).count());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pair(figures: [(u64, u64, u32); 2], ratio: [f64; 3]) -> Measured {
        let figures = figures.map(|(instructions, registers, lanes)| Figures {
            instructions: Some(instructions),
            registers: Some(registers),
            spills: None,
            lanes,
            all: Default::default(),
        });
        let (time, [low, median, high]) = (Spread { low: 90.0, median: 100.0, high: 110.0 }, ratio);
        let times = Times {
            invocations: 1,
            rounds: 11,
            microseconds: vec![time; 2],
            ratio: Some(Spread { low, median, high }),
        };
        Measured { is_pair: true, figures: figures.into(), times: Some(times), ..Measured::default() }
    }

    #[test]
    fn only_what_got_worse_is_flagged() {
        let mixed = pair([(200, 16, 32), (190, 24, 32)], [0.99, 1.05, 1.08]);
        assert_eq!(mixed.json()["regressions"], json!(["registers"]));
        let changes: Vec<String> = mixed.rows().into_iter().map(|row| row.change).collect();
        assert_eq!(changes, ["-5.0%", "+50.0%", "no difference (between -1.0% and +8.0%)"]);
        assert_eq!(pair([(200, 16, 16), (300, 16, 8)], [1.1, 1.2, 1.3]).regressions(), ["lanes", "time"]);
    }
}
