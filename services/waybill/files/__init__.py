"""Plan and team files, as people write them."""

from waybill.files.loading import PlanFile, load_plan, load_team, parse_part, parse_plan, parse_team

__all__ = ["PlanFile", "load_plan", "load_team", "parse_part", "parse_plan", "parse_team"]
