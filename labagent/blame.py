"""Telling a faulty bench from a bad setting that looks like one."""

from labagent.run import Run

FALSE_BLAME = 1e-6  # for each run, of which a campaign may have tens of thousands
FEWEST_STRIKES, MOST_STRIKES = 3, 8


class Blame:
    """A setting is blamed when its faults come before and after a probe that reads well, too often for chance.

    The probe is stock, or else the last setting that worked.
    """

    def __init__(self) -> None:
        self._worked: dict[int, Run] = {}  # by case
        self._probed: set[int] = set()  # the numbers of suspects
        self._vouched: set[int] = set()
        self._good_runs = self._passing_faults = 0

    def issued(self, run: Run) -> None:
        if run.role == "probe":
            self._probed.add(run.memo)

    def finished(self, run: Run) -> None:
        if run.status != "ok":
            return
        self._good_runs += 1
        self._passing_faults += run.strikes
        if run.role == "probe":
            self._vouched.add(run.memo)
        if run.is_stock or not (run.case in self._worked and self._worked[run.case].is_stock):
            self._worked[run.case] = run

    def must_wait(self, suspect: Run) -> bool:
        """While nothing has worked, nothing can vouch for the bench: other settings get their turn first."""
        return not self._worked and suspect.strikes >= FEWEST_STRIKES - 1

    def probe(self, suspect: Run, bench: str, number: int) -> Run | None:
        """The run to take before the suspect's last chance, if that is now."""
        if suspect.strikes < self._strikes() - 1 or suspect.number in self._probed or suspect.role == "probe":
            return None
        good = self._worked.get(suspect.case) or next(iter(self._worked.values()), None)
        if not good or (good.knobs, good.conditions) == (suspect.knobs, suspect.conditions):
            return None
        return Run(number, good.knobs, good.conditions, good.case, "probe", good.is_stock, bench, memo=suspect.number)

    def is_guilty(self, suspect: Run) -> bool:
        return suspect.number in self._vouched and suspect.strikes >= self._strikes()

    def _strikes(self) -> int:
        """The flakier the bench, the more faults it takes."""
        chance = self._passing_faults / max(self._passing_faults + self._good_runs, 1)
        return next((n for n in range(FEWEST_STRIKES, MOST_STRIKES) if chance**n < FALSE_BLAME), MOST_STRIKES)
