//! Markdown tables, and a bar chart of their ratios.

use std::fmt::Write;

/// Less is better in every figure, so a ratio over 1 is in Bloomline's favour.
pub struct Table {
    pub ratios: Vec<(String, f64)>,
}

impl Table {
    pub fn new(title: &str, other: &str) -> Self {
        println!(
            "\n| {title:<58} | Bloomline | {other:>10} | Ratio |\n|{:-<60}|{:->10}:|{:->11}:|{:->6}:|",
            "", "", "", ""
        );
        Self { ratios: Vec::new() }
    }

    /// `figures` is ours, and then the other's if there is one.
    pub fn row(&mut self, name: &str, figures: &[f64]) {
        let number =
            |value: f64| format!("{value:.*}", usize::from(value < 100.0) + usize::from(value < 10.0));
        let (theirs, ratio) = (figures.get(1).copied(), figures.get(1).map(|theirs| theirs / figures[0]));
        let ratio_text = ratio.map(|ratio| format!("{ratio:.2}")).unwrap_or_default();
        println!(
            "| {name:<58} | {:>9} | {:>10} | {ratio_text:>5} |",
            number(figures[0]),
            theirs.map(number).unwrap_or_default()
        );
        self.ratios.extend(ratio.map(|ratio| (name.into(), ratio)));
    }

    /// Prints the geometric mean and the worst of the rows whose names end with `suffix`.
    pub fn summarise(&self, suffix: &str) {
        let ratios: Vec<_> =
            self.ratios.iter().filter(|row| row.0.ends_with(suffix)).map(|row| row.1).collect();
        if let Some(worst) = ratios.iter().copied().reduce(f64::min) {
            let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp();
            println!("{suffix}: geometric mean {mean:.2}, worst {worst:.2}");
        }
    }

    pub fn chart(&self, title: &str) -> String {
        let scale = 400.0 / self.ratios.iter().map(|row| row.1).fold(1.0, f64::max);
        let height = 44 + 16 * self.ratios.len();
        let mut svg = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='{height}' \
             font-family='sans-serif' font-size='12'>\n\
             <rect width='100%' height='100%' fill='white'/>\n<text x='10' y='20' font-size='14'>{title}</text>\n"
        );
        for (index, (name, ratio)) in self.ratios.iter().enumerate() {
            let (y, width) = (34 + 16 * index, (ratio * scale) as usize);
            let (line, end) = (y + 10, 265 + width);
            writeln!(
                svg,
                "<text x='252' y='{line}' text-anchor='end'>{name}</text>\
                 <rect x='260' y='{y}' width='{width}' height='12' \
                 fill='#2b6cb0'/><text x='{end}' y='{line}'>{ratio:.1}</text>"
            )
            .unwrap();
        }
        svg + &format!("<path d='M{:.0} 30V{height}' stroke='#c53030'/>\n</svg>\n", 260.0 + scale)
    }
}
