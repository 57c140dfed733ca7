; A ferry carries one car at a time. Crossings differ in cost.
(define (domain ferry)
  (:requirements :strips :typing :negative-preconditions :equality :action-costs)
  (:types car port)
  (:predicates (at ?c - car ?p - port) (docked ?p - port) (aboard ?c - car) (full))
  (:functions (total-cost) (distance ?from ?to - port))

  (:action sail
    :parameters (?from ?to - port)
    :precondition (and (docked ?from) (not (= ?from ?to)))
    :effect (and (not (docked ?from)) (docked ?to) (increase (total-cost) (distance ?from ?to))))

  (:action board
    :parameters (?c - car ?p - port)
    :precondition (and (at ?c ?p) (docked ?p) (not (full)))
    :effect (and (not (at ?c ?p)) (aboard ?c) (full) (increase (total-cost) 1)))

  (:action land
    :parameters (?c - car ?p - port)
    :precondition (and (aboard ?c) (docked ?p))
    :effect (and (not (aboard ?c)) (not (full)) (at ?c ?p) (increase (total-cost) 1))))
