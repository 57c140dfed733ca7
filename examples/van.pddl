; A van burns fuel by the distance, and buys more with exact money.
(define (domain van)
  (:requirements :typing :fluents :derived-predicates)
  (:types town)
  (:predicates (at ?t - town) (road ?from ?to - town) (pump ?t - town) (served ?t - town)
               (supplied ?t - town) (pipe ?from ?to - town))
  (:functions (fuel) (cash) (spent) (distance ?from ?to - town))

  (:derived (supplied ?t - town)
    (or (served ?t) (exists (?from - town) (and (pipe ?from ?t) (supplied ?from)))))

  (:action drive
    :parameters (?from ?to - town)
    :precondition (and (at ?from) (road ?from ?to) (>= (fuel) (/ (distance ?from ?to) 10)))
    :effect (and (not (at ?from)) (at ?to) (decrease (fuel) (/ (distance ?from ?to) 10))))

  (:action fill
    :parameters (?t - town)
    :precondition (and (at ?t) (pump ?t) (>= (cash) 1.1))
    :effect (and (increase (fuel) 1) (decrease (cash) 1.1) (increase (spent) 1.1)))

  (:action serve
    :parameters (?t - town)
    :precondition (at ?t)
    :effect (served ?t)))
