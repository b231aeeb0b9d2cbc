//! Answers what a program asks its terminal, since it would otherwise wait for ever.
//!
//! The answers are a VT100's, and xterm's where that has none.
//! <https://invisible-island.net/xterm/ctlseqs/ctlseqs.html>

/// Finds the queries in a terminal's output.
#[derive(Default)]
pub(super) struct Queries(vte::Parser, Cursor);

impl Queries {
    /// The answers to those in `bytes`, on a terminal of this size.
    pub fn answer(&mut self, bytes: &[u8], (rows, cols): (u16, u16)) -> String {
        self.1.last = (usize::from(rows) - 1, usize::from(cols) - 1);
        self.0.advance(&mut self.1, bytes);
        std::mem::take(&mut self.1.answers)
    }
}

/// Where the cursor would be, counted from 0. Each character takes one column.
#[derive(Default)]
struct Cursor {
    row: usize,
    /// One past the last column, once that has been printed in.
    column: usize,
    saved: (usize, usize),
    last: (usize, usize),
    answers: String,
}

impl Cursor {
    fn go(&mut self, (row, column): (usize, usize)) {
        (self.row, self.column) = (row.min(self.last.0), column.min(self.last.1));
    }

    fn here(&self) -> (usize, usize) {
        (self.row.min(self.last.0), self.column.min(self.last.1))
    }
}

impl vte::Perform for Cursor {
    fn print(&mut self, _character: char) {
        if self.column > self.last.1 {
            self.go((self.row + 1, 0));
        }
        self.column += 1;
    }

    fn execute(&mut self, control: u8) {
        let (row, column) = self.here();
        match control {
            b'\n' | b'\x0b' | b'\x0c' => self.go((row + 1, column)),
            b'\r' => self.go((row, 0)),
            b'\x08' => self.go((row, column.saturating_sub(1))),
            b'\t' => self.go((row, column / 8 * 8 + 8)),
            _ => {}
        }
    }

    fn esc_dispatch(&mut self, intermediates: &[u8], _ignore: bool, action: u8) {
        match (intermediates, action) {
            ([], b'7') => self.saved = self.here(),
            ([], b'8') => self.go(self.saved),
            _ => {}
        }
    }

    fn osc_dispatch(&mut self, params: &[&[u8]], ends_with_bell: bool) {
        let colour = match params {
            [b"10", b"?"] => "10;rgb:ffff/ffff/ffff",
            [b"11", b"?"] => "11;rgb:0000/0000/0000",
            [b"12", b"?"] => "12;rgb:ffff/ffff/ffff",
            _ => return,
        };
        let end = if ends_with_bell { "\x07" } else { "\x1b\\" };
        self.answers.extend(["\x1b]", colour, end]);
    }

    fn csi_dispatch(&mut self, params: &vte::Params, marks: &[u8], _ignore: bool, action: char) {
        let mut numbers = params.iter().map(|it| usize::from(it[0]));
        let (first, second) = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
        let ((row, column), count) = (self.here(), first.max(1));
        let (rows, cols) = (self.last.0 + 1, self.last.1 + 1);
        let answer = match (marks, first, action) {
            ([], _, 'A') => return self.go((row.saturating_sub(count), column)),
            ([], _, 'B') => return self.go((row + count, column)),
            ([], _, 'C') => return self.go((row, column + count)),
            ([], _, 'D') => return self.go((row, column.saturating_sub(count))),
            ([], _, 'E') => return self.go((row + count, 0)),
            ([], _, 'F') => return self.go((row.saturating_sub(count), 0)),
            ([], _, 'G') => return self.go((row, count - 1)),
            ([], _, 'd') => return self.go((count - 1, column)),
            ([], _, 'H' | 'f') => return self.go((count - 1, second.saturating_sub(1))),
            ([], _, 's') => return self.saved = (row, column),
            ([], _, 'u') => return self.go(self.saved),
            ([], 5, 'n') => "[0n".into(),
            ([], 6, 'n') => format!("[{};{}R", row + 1, column + 1),
            (b"?", 6, 'n') => format!("[?{};{}R", row + 1, column + 1),
            ([], 0, 'c') => "[?1;2c".into(),
            (b">", 0, 'c') => "[>0;0;0c".into(),
            (b">", 0, 'q') => "P>|proctree-native\x1b\\".into(),
            ([], 14, 't') => "[4;0;0t".into(),
            ([], 16, 't') => "[6;0;0t".into(),
            ([], 18, 't') => format!("[8;{rows};{cols}t"),
            ([], 19, 't') => format!("[9;{rows};{cols}t"),
            // No mode is known.
            (b"$", _, 'p') => format!("[{first};0$y"),
            (b"?$", _, 'p') => format!("[?{first};0$y"),
            _ => return,
        };
        self.answers.extend(["\x1b", &answer]);
    }
}
