//! Columns of text for a person.

use std::process::ExitCode;

use serde::Serialize;
use subgrant::text::printable;

use crate::output::Format;

/// Lines up the cells of `rows`, each made safe to print.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> =
        rows.into_iter().map(|row| row.map(|cell| printable(&cell))).collect();
    let mut widths = [0; N];
    for row in &rows {
        // The last column is not padded, so one long cell in it lengthens no other row.
        for (width, cell) in widths[..N - 1].iter_mut().zip(row) {
            *width = (cell.chars().count() + 2).max(*width);
        }
    }
    let line = |row: &[String; N]| -> String {
        let padding = |cell: &str, width: usize| width.saturating_sub(cell.chars().count());
        let cells = row.iter().zip(widths);
        cells.map(|(cell, width)| cell.clone() + &" ".repeat(padding(cell, width))).collect()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The cell of a value that may be absent.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map_or_else(|| "-".to_owned(), |value| value.to_string())
}

impl Format {
    /// Prints `items` as a JSON array, or as one row each under `headings`.
    pub fn list<T: Serialize, const N: usize>(
        &self,
        items: &[T],
        headings: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> anyhow::Result<ExitCode> {
        let rows = || [headings.map(str::to_owned)].into_iter().chain(items.iter().map(&row));
        self.print(&items, |_| table(rows())).map(|()| ExitCode::SUCCESS)
    }
}
