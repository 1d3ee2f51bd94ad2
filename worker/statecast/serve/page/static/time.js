// Times in the zone that the reader chose, and durations. Times are milliseconds since the epoch.

export const [SECOND, MINUTE, HOUR, DAY] = [1e3, 6e4, 36e5, 864e5];
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");
const WEEKDAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");

let offsets;

export function useZone(timeZone) {
  offsets = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
}

function offset(time) {
  const [, sign, hours = 0, minutes = 0] = offsets.format(time).match(/GMT(?:(.)(\d+):(\d+))?/);
  return (sign === "+" ? 1 : -1) * (hours * HOUR + minutes * MINUTE);
}

/** A date whose UTC fields read as the zone's clock did at `time`. */
const wall = (time) => new Date(time + offset(time));
const fromWall = (reading) => reading - offset(reading - offset(reading));

const day = (date) => `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`;
const weekday = (date) => `${WEEKDAYS[date.getUTCDay()]} ${day(date)}`;
const year = (date) => (date.getUTCFullYear() === new Date().getFullYear() ? "" : ` ${date.getUTCFullYear()}`);
const clock = (date, step) => date.toISOString().slice(-13, step % SECOND ? -1 : step % MINUTE ? -5 : -8);

/** As in "Sat 26 Dec, 14:00", as finely as a series with this step needs. */
export function moment(time, step = MINUTE) {
  const date = wall(time);
  return `${weekday(date)}${year(date)}, ${clock(date, step)}`;
}

const UNITS = [
  [365.25 * DAY, "years"],
  [DAY, "days"],
  [HOUR, "h"],
  [MINUTE, "min"],
  [SECOND, "s"],
];

/** As in "3 h 20 min", or with one part "3 h". */
export function duration(seconds, parts = 2) {
  const length = Math.round(seconds * SECOND);
  if (length < SECOND) return length > 0 ? `${length} ms` : "0 s";
  const first = UNITS.findIndex(([size]) => length >= (size >= DAY ? 2 * size : size));
  return UNITS.slice(first, first + parts)
    .map(([size, unit], part) => [Math.floor((part ? length % UNITS[first][0] : length) / size), unit])
    .filter(([count]) => count)
    .map(([count, unit]) => `${count}\u00a0${unit}`)
    .join(" ");
}

export const ago = (seconds) => (seconds < 5 ? "just now" : `${duration(seconds, 1)} ago`);

const SPACINGS = [
  [100, 200, 500],
  [SECOND, MINUTE].flatMap((unit) => [1, 2, 5, 10, 15, 30].map((count) => count * unit)),
  [1, 2, 3, 6, 12].map((count) => count * HOUR),
  [1, 2, 4, 7, 14, 28, 56, 91, 182, 364].map((count) => count * DAY),
].flat();
const A_MONDAY = 4 * DAY;

/** At most `most` round times on the zone's clock, with labels. A chart library knows no zone but UTC. */
export function ticks(from, to, most) {
  const spacing = SPACINGS.find((one) => (to - from) / one <= most) ?? Math.ceil((to - from) / most / DAY) * DAY;
  const first = Math.ceil((wall(from) - A_MONDAY) / spacing) * spacing + A_MONDAY;
  const dates = [];
  for (let reading = first; reading <= wall(to); reading += spacing) dates.push(new Date(reading));
  const label = (date, place) => {
    const turns = (part) => !place || part(date) !== part(dates[place - 1]);
    if (spacing >= DAY) return `${spacing < 7 * DAY ? weekday(date) : day(date)}<br>${turns(year) ? year(date) : ""}`;
    return `${clock(date, spacing)}<br>${turns(day) ? weekday(date) + year(date) : ""}`;
  };
  return { tickvals: dates.map((date) => fromWall(+date)), ticktext: dates.map(label) };
}
