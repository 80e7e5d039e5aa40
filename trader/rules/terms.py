"""What trading one symbol costs and earns on one account: spread, commission, swap, margin and profit."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, StringConstraints

from trader.errors import InputError
from trader.market.bars import DAY_SECONDS
from trader.market.symbols import SymbolSpec
from trader.rules.values import Values, ceil_to, cents, choose, larger
from trader.settings import Settings, any_case

MIN_ROUND_TRIP = 0.7e-4
"""As a share of the price. Bars record their lowest spread, often 0, and nobody trades free."""

FUTURES_MODES = (1, 33)
Currency = Annotated[str, StringConstraints(to_upper=True, min_length=3)]


class AccountSettings(Settings):
    """The simulated account of replays, training and paper mode."""

    balance: PositiveFloat = 10_000.0
    """The opening deposit."""
    currency: Currency = "USD"
    """The currency of the deposit."""
    leverage: PositiveInt = 100
    """100 means 1:100."""
    mode: Annotated[Literal["hedging", "netting"], any_case] = "hedging"
    """A netting account holds one position per symbol."""
    stop_out_percent: NonNegativeFloat = 50.0
    """The margin level at which the broker closes the worst position."""
    rates: dict[Currency, PositiveFloat] = Field(default_factory=dict)
    """For cross pairs, the worth of other currencies in the account's, as in { GBP = 1.27 }."""


class CostSettings(Settings):
    """Simulated costs. Until you set a spread or a commission, a round trip costs at least 0.7 basis points."""

    spread_points: NonNegativeFloat | None = None
    """A fixed spread, in place of the bars' own."""
    commission_per_lot: NonNegativeFloat | None = None
    """For a round trip, in the account's currency. Half is charged at each end."""
    slippage_points: NonNegativeFloat = 0.0
    """Lost on every market order and stop, but not on targets."""
    multiplier: PositiveFloat = 1.0
    """Scales spread, commission, slippage and swap charges, to test a result's margin of safety."""


class Terms:
    """One symbol on one account. Money is in the account's currency, for one lot."""

    def __init__(self, spec: SymbolSpec, account: AccountSettings | None = None, costs: CostSettings | None = None):
        self.spec = spec
        self.account = account or AccountSettings()
        self.costs = costs or CostSettings()
        self.point = spec.point
        self.slippage = self.costs.slippage_points * self.point * self.costs.multiplier
        self.commission_per_side = (self.costs.commission_per_lot or 0.0) / 2 * self.costs.multiplier
        self.rates = {**self.account.rates, self.account.currency: 1.0}
        """The worth of other currencies. A broker that sees their quotes keeps these fresh."""
        self._currencies = spec.base_currency, spec.profit_currency, self.account.currency
        self.fixed_money_per_price = 0.0
        """0 where it depends on a price."""
        if spec.profit_currency == self.account.currency:
            self.fixed_money_per_price = self.money_per_price(1.0)
        units = spec.margin_initial or spec.contract_size
        self._margin_follows_price = spec.calc_mode in (2, 3, 4, 32) and not spec.margin_initial
        if self._margin_follows_price and spec.calc_mode == 3:
            units *= spec.tick_value / spec.tick_size
        self._margin_is_in_base = (
            spec.margin_currency == spec.base_currency != spec.profit_currency == self.account.currency
        )
        self._margin_units = units / (self.account.leverage if spec.calc_mode in (0, 4) else 1) * spec.margin_rate

    def spread(self, spread_points: Values, bid: Values) -> Values:
        """The spread to pay, as a price, where a bar or quote shows `spread_points`."""
        costs = self.costs
        if costs.spread_points is not None:
            spread_points = spread_points * 0 + costs.spread_points
        elif not costs.commission_per_lot:
            spread_points = larger(spread_points, ceil_to(MIN_ROUND_TRIP * bid / self.point, 1))
        return spread_points * self.point * costs.multiplier

    def money_per_price(self, price: Values) -> Values:
        """What a move of 1.0 is worth to a position that closes at `price`."""
        if self.fixed_money_per_price > 0.0:
            return self.fixed_money_per_price
        spec = self.spec
        if spec.calc_mode in FUTURES_MODES:
            return spec.tick_value / spec.tick_size
        return spec.contract_size * self._worth(spec.profit_currency, price)

    def profit(self, side: Values, open_price: Values, close_price: Values) -> Values:
        rate = self.fixed_money_per_price
        return side * (close_price - open_price) * (rate if rate > 0.0 else self.money_per_price(close_price))

    def commission(self, lots: float) -> float:
        """On one deal of this many lots; negative, as the terminal books it."""
        return cents(-lots * self.commission_per_side) if self.commission_per_side > 0.0 else 0.0

    def loss_at_stop(self, side: Values, price: Values, stop_loss: Values) -> Values:
        """What is lost from `price` until the stop has filled, with a round trip's commission."""
        return 2.0 * self.commission_per_side - self.profit(side, price, stop_loss - side * self.slippage)

    def margin(self, price: Values) -> Values:
        units = self._margin_units * price if self._margin_follows_price else self._margin_units
        return units * (price if self._margin_is_in_base else self._worth(self.spec.margin_currency, price))

    def hedged_margin(self, long_lots: float, long_margin: float, short_lots: float, short_margin: float) -> float:
        """The margin for two open sides together, given what each would need alone."""
        spec = self.spec
        if spec.margin_hedged_use_leg:
            return long_margin if long_margin > short_margin else short_margin
        covered_lots = long_lots if long_lots < short_lots else short_lots
        uncovered = long_margin * (1 - covered_lots / long_lots) + short_margin * (1 - covered_lots / short_lots)
        per_lot = (long_margin + short_margin) / (long_lots + short_lots)
        return uncovered + covered_lots * per_lot * spec.margin_hedged / (spec.margin_initial or spec.contract_size)

    def swap_nights(self, open_time: Values, close_time: Values) -> Values:
        """Nights charged between two times: none for Saturday and Sunday, three on the symbol's triple day."""
        return self._nights_until(close_time) - self._nights_until(open_time)

    def swap_per_night(self, side: Values, open_price: Values, price: Values) -> Values:
        spec = self.spec
        rate = choose(side > 0, spec.swap_long, spec.swap_short)
        rate = choose(rate < 0, rate * self.costs.multiplier, rate)
        match spec.swap_mode:
            case 1 | 7 | 8:  # Reopening at a price shifted by some points costs those points.
                return rate * self.point * self.money_per_price(price)
            case 2 | 3 | 4:
                currency = (spec.base_currency, spec.margin_currency, self.account.currency)[spec.swap_mode - 2]
                return rate * self._worth(currency, price)
            case 5 | 6:
                return rate / 100 / 360 * (price if spec.swap_mode == 5 else open_price) * self.money_per_price(price)
        return rate * 0.0

    def _nights_until(self, time: Values) -> Values:
        weeks, weekday = divmod(time // DAY_SECONDS + 3, 7)  # 1970 began on a Thursday; Monday is 0 here.
        return 7 * weeks + weekday - (weekday > 5) + 2 * (weekday >= self.spec.triple_swap_day)

    def _worth(self, currency: str, price: Values) -> Values:
        """One unit of `currency` in the account's currency."""
        spec, (base, quoted, ours) = self.spec, self._currencies
        if currency == ours:
            return 1.0
        if currency == quoted:
            if base == ours:
                return 1.0 / price
            if currency in self.rates:
                return self.rates[currency]
            if base in self.rates:
                return self.rates[base] / price
            if spec.tick_value and spec.tick_value_currency == ours:
                return spec.tick_value / spec.tick_size / spec.contract_size
        elif currency == base:
            return price * self._worth(quoted, price)
        elif currency in self.rates:
            return self.rates[currency]
        raise InputError(
            f"{spec.name} needs the worth of {currency} in {ours}. Set it in the config, as in "
            f"`[account] rates = {{ {currency} = 1.25 }}`, or download the symbol with `trader data fetch`."
        )
